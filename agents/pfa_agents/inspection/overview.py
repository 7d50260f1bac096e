"""A model with its trial and verdict, and their description in words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pfa_agents.inspection.trial import Trial
from pfa_agents.inspection.verdict import Verdict
from pfa_agents.text import markdown_table
from pfa_gym import Episodes, FeatureModel

LISTED_DIRECTIONS = 12


class Inspection:
    """What a model found. ``print`` it, plot it, or write it as a page.

    Parameters
    ----------
    model : FeatureModel
    episodes : Episodes, optional
        Fresh episodes to try the model on. The default is the trial that ``pfa-gym fit`` stored
        in the model's summary, if there is one.
    source : str
        What to call the episodes.

    Attributes
    ----------
    model : FeatureModel
    trial : Trial or None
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
        self.trial = Trial(**stored) if stored else None
        if episodes is not None:
            self.trial = Trial.of(model, episodes, source or episodes.env_name or "a recording")
        self.verdict = Verdict.of(model, self.trial)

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
            "Explored": f"{summary['steps']:,} steps in {summary['episodes']:,} episodes of median "
            f"length {summary['episode_lengths']['median']:,.0f}, "
            f"{summary['terminations']:,} of them terminated",
            "Rewards": f"always {low:.3g}"
            if low == high
            else f"{low:.3g} to {high:.3g}, mean {mean:.3g}",
            "Order": str(summary["order"] or "no predictions"),
            "Expansion": str(summary["expansion"] or "none"),
            "Fingerprint": model.fingerprint,
        }
        if trends := summary.get("trends"):
            facts["Trends"] = (
                f"in place of the prediction for {_some(len(trends), 'noisy feature')}"
            )
        if summary["images"]:
            facts["Images"] = (
                f"reduced by layers of patches, leaving {summary['n_inputs']:,} inputs"
            )
        if trial := self.trial:
            facts["Tried on"] = f"{trial.steps:,} fresh steps of {trial.source}"
            facts["Fresh R²"] = f"{1 - trial.errors[0]:z.2f} for the next prediction"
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
