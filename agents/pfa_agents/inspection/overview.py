"""A model with its validation and verdict, and their description in words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pfa_agents.inspection.validation import Validation
from pfa_agents.inspection.verdict import Verdict, named
from pfa_agents.text import markdown_table
from pfa_gym import Episodes, FeatureModel

LISTED_DIRECTIONS = 12


class Inspection:
    """What a model found. ``print`` it, plot it, or write it as a page.

    Parameters
    ----------
    model : FeatureModel
    episodes : Episodes, optional
        Fresh episodes to try the model on. The default is the check that ``pfa-gym fit`` stored
        in the model's summary, if there is one.
    source : str
        What to call the episodes.

    Attributes
    ----------
    model : FeatureModel
    validation : Validation or None
    verdict : Verdict

    Examples
    --------
    >>> import gymnasium as gym
    >>> from pfa_gym import explore
    >>> env = gym.make("Pendulum-v1")
    >>> model = FeatureModel.fit(explore(env, 3000))
    >>> Inspection(model, explore(env, 2000, seed=1)).verdict.faults
    []
    """

    def __init__(
        self, model: FeatureModel, episodes: Episodes | None = None, source: str = ""
    ) -> None:
        self.model = model
        stored = model.summary.get("trial")
        self.validation = Validation(**stored) if stored else None
        if episodes is not None:
            self.validation = Validation.of(
                model, episodes, source or episodes.env_name or "a recording"
            )
        self.verdict = Verdict.of(model, self.validation)

    @property
    def title(self) -> str:
        """The method and the env."""
        return f"{self.model.method.upper()} of {self.model.env_name or 'recorded episodes'}"

    def facts(self) -> dict[str, str]:
        """Return what the fit saw and made, by heading."""
        model, summary = self.model, self.model.summary
        low, high, mean = (summary["rewards"][name] for name in ("min", "max", "mean"))
        facts = {
            "Output": f"{_some(model.n_features, 'feature')} and "
            f"{_some(model.n_outputs - model.n_features, 'prediction')} from "
            f"{_some(len(model.layout.sensed), 'input')}",
            "Explored": f"{summary['steps']:,} steps in {_some(summary['episodes'], 'episode')} of "
            f"median length {summary['episode_lengths']['median']:,.0f}, "
            f"{summary['terminations']:,} of them terminated",
            "Rewards": f"always {low:.3g}"
            if low == high
            else f"{low:.3g} to {high:.3g}, mean {mean:.3g}",
            "Expansion": str(summary.get("expansion") or "none"),
            "Fingerprint": model.fingerprint,
        }
        if summary["images"]:
            facts["Images"] = f"reduced first, leaving {summary['n_inputs']:,} inputs"
        if validation := self.validation:
            kind = "fresh" if validation.fresh else "fitted"
            facts["Tried on"] = f"{validation.steps:,} {kind} steps of {validation.source}"
            facts[f"{kind.title()} R²"] = f"{1 - validation.errors[0]:z.2f} for the next prediction"
            for name, found in validation.links.items():
                facts[f"{name.title()} R²"] = f"{found:z.2f} from the features"
            if validation.spare:
                facts["Spare inputs"] = named(model, validation.spare)
        return facts

    def directions(self) -> list[dict[str, str]]:
        """Return a row for each leading direction, and one for each kind among the others."""
        groups: dict[object, list[dict[str, Any]]] = defaultdict(list)
        for rank, direction in enumerate(self.model.summary["directions"], 1):
            alone = rank <= LISTED_DIRECTIONS and direction["role"] != "noise"
            key = rank if alone else (direction["kept"], direction["reason"])
            groups[key].append({**direction, "rank": rank})
        return [
            {
                "Direction": str(group[0]["rank"]) if len(group) == 1 else f"{len(group):,} more",
                "Kept": "yes" if group[0]["kept"] else "no",
                "Predictability": _span([each["predictability"] for each in group]),
                "Relevance": _span([each["relevance"] for each in group]),
                "Why": group[0]["reason"],
            }
            for group in groups.values()
        ]

    def __str__(self) -> str:
        facts = "\n".join(f"{name:<12} {value}" for name, value in self.facts().items())
        return f"{self.title}\n\n{facts}\n\n{markdown_table(self.directions())}\n\n{self.verdict}"


def _some(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _span(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{value:z.2f}" for value in (min(values), max(values))))
