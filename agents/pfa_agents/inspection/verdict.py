"""A plain answer to whether a fit is sound, and to what an agent can expect of it."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Self

from pfa_agents.inspection.validation import Validation
from pfa_gym import FeatureModel
from pfa_gym.model.planning import default_steps
from pfa_gym.selection.limits import LONGEST_DELAY

TOLERATED_LOSS = 0.2
"""The R² that features may lose between the fit's held-out episodes and fresh ones."""
LARGE_ERROR = 0.5
TOLERATED_OUTLIERS = 0.01
FEW_EPISODES = 5
LITTLE_REMOVED = 0.25
LEAST_LINKS = {"actions": 0.02, "outcomes": 0.1}
"""The R² below which a camera's features count as telling nothing of each."""
_LINKS = {"actions": "what the actions do", "outcomes": "the coming reward"}
_NAMED_CHANNELS = 12
_REMOVED = {"noise": "of noise", "unrelated": "predictable but unrelated to the task"}


@dataclass(frozen=True)
class Verdict:
    """Faults make a fit unfit for use, findings say what it did, and cautions where it may fail."""

    faults: list[str]
    findings: list[str]
    cautions: list[str]

    @classmethod
    def of(cls, model: FeatureModel, validation: Validation | None) -> Self:
        """Judge a model by its fit's summary, and by a validation if there was one."""
        return cls(*(list(notes(model, validation)) for notes in (_faults, _findings, _cautions)))

    @property
    def headline(self) -> str:
        """One sentence."""
        if self.faults:
            return "Do not trust this fit."
        if self.cautions:
            return "This fit is usable, with cautions."
        return "This fit can be trusted for the states that exploration reached."

    @property
    def notes(self) -> list[str]:
        """All that there is to say, the gravest first."""
        return self.faults + self.findings + self.cautions

    def __str__(self) -> str:
        lines = [
            textwrap.fill(note, 100, initial_indent="- ", subsequent_indent="  ")
            for note in self.notes
        ]
        return "\n".join([self.headline, *lines])


def named(model: FeatureModel, channels: Sequence[int], most: int | None = None) -> str:
    """Name the first ``most`` channels, and count the rest."""
    labels = model.layout.flatten.labels()
    shown = channels[:most]
    more = f" and {len(channels) - len(shown):,} more" if len(shown) < len(channels) else ""
    return ", ".join(labels[channel] for channel in shown) + more


def _faults(model: FeatureModel, validation: Validation | None) -> Iterator[str]:
    directions = model.summary["directions"]
    remedy = "Explore for longer, or set relevance=False."
    if model.settings["n_features"] != "auto":
        remedy = 'Use n_features="auto".'
    if lost := sum(
        not each["kept"] and each["role"] in ("outcome", "driver") for each in directions
    ):
        yield (
            f"n_features={model.n_features} drops {lost} of the directions that reward or "
            f"termination depend on. {remedy}"
        )
    elif not model.summary.get("audit", {}).get("passed", True):
        yield f"The audit found that the features lose something that the task needs. {remedy}"
    if validation and validation.fresh:
        claimed = mean(each["predictability"] for each in directions if each["kept"])
        if (found := 1 - validation.errors[0]) < claimed - TOLERATED_LOSS:
            yield (
                f"The features' R² was {claimed:.2f} in the fit and is {found:z.2f} on fresh "
                "episodes. Either the fit saw too few steps, or these episodes differ from its own."
            )
        if (weak := _weak_links(validation)) and len(weak) == len(validation.links):
            yield (
                f"The camera's features tell next to nothing of {' or of '.join(weak)}. They may "
                "follow a score or the background; crop that away, or use a CNN."
            )


def _weak_links(validation: Validation) -> list[str]:
    return [_LINKS[name] for name, found in validation.links.items() if found < LEAST_LINKS[name]]


def _findings(model: FeatureModel, validation: Validation | None) -> Iterator[str]:
    summary = model.summary
    yield _removal(model)
    if summary["judged_by_outcomes"] and (audit := summary.get("audit")) and audit["passed"]:
        yield (
            f"The audit found {audit['restored']} needed among the directions to be removed, put "
            "them back, and then found nothing lost."
            if audit["restored"]
            else "The audit found nothing lost that reward or termination depend on."
        )
    if _is_filtered(model):
        found = summary["dynamics"]
        deeds = {
            "takes noise off {} of the features": len(found["filtered"]),
            "tracks {} hidden value(s) that no single reading shows": found["hidden_states"],
        }
        yield f"The filter {', and '.join(deed.format(n) for deed, n in deeds.items() if n)}."
    if glitches := summary.get("glitches"):
        yield f"Glitches are replaced in the channels {named(model, glitches, _NAMED_CHANNELS)}."
    if validation and validation.errors[0] > LARGE_ERROR:
        yield (
            f"Only {max(1 - validation.errors[0], 0):.0%} of the features' variance is linearly "
            "predictable. The rest is cues, jumps such as those of a board's cells, or noise that "
            "could not be shown to be useless."
        )
    if validation and (spare := validation.spare):
        yield (
            f"{len(spare):,} of the channels could be unplugged, as the features hardly read them: "
            f"{named(model, spare, _NAMED_CHANNELS)}."
        )


def _removal(model: FeatureModel) -> str:
    directions, n_inputs = model.summary["directions"], len(model.layout.sensed)
    dropped = Counter(
        _REMOVED.get(each["role"], "for other reasons") for each in directions if not each["kept"]
    )
    kinds = " and ".join(f"{count:,} {kind}" for kind, count in dropped.most_common())
    removed = f"Removed {dropped.total():,} of {len(directions):,} directions: {kinds}."
    if model.summary["images"]:
        images = f"{n_inputs:,} inputs, pixels among them, became {model.n_features} features."
        return f"{images} {removed}" if dropped else images
    if dropped.total() >= LITTLE_REMOVED * len(directions):
        return f"{removed} Expect a gain as far as those would have slowed an agent down."
    if dropped:
        return f"{removed} That is little, so expect little gain."
    but = f" but {n_inputs - model.n_features:,} constant or dependent inputs"
    but *= n_inputs > model.n_features
    if _is_filtered(model):
        return f"Nothing was removed{but}, so expect no gain but the filter's."
    return f"Nothing was removed{but}, so expect no gain."


def _is_filtered(model: FeatureModel) -> bool:
    found = model.summary.get("dynamics", {})
    return bool(found.get("filtered") or found.get("hidden_states"))


def _cautions(model: FeatureModel, validation: Validation | None) -> Iterator[str]:
    summary = model.summary
    if "audit" not in summary:
        yield "It was fitted without an audit, and may have lost part of the state. Fit it again."
    if summary["steps"] < (usual := default_steps(model.layout)):
        yield (
            f"It saw {summary['steps']:,} steps, where such an observation usually gets "
            f"{usual:,}. Weak signals may be missing."
        )
    if summary["episodes"] < FEW_EPISODES:
        yield (
            f"Its steps came from fewer than {FEW_EPISODES} episodes, so it says little about "
            "what changes from one episode to the next."
        )
    if not summary["judged_by_outcomes"]:
        cause = "Outcomes were too few, or too loosely tied to actions, to drop anything by"
        yield (
            f"{cause if model.settings['relevance'] else 'Relevance was switched off'}, so the "
            "features may include distractors that are merely predictable."
        )
    if summary.get("poorly_explained") and not all(each["kept"] for each in summary["directions"]):
        yield (
            f"Most of an outcome is unexplained. A cue that pays off over {LONGEST_DELAY} steps "
            "later would have been removed unnoticed; name any such channel in passthrough."
        )
    noise = sum(each["kept"] and each["role"] == "noise" for each in summary["directions"])
    if noise and model.settings["n_features"] != "auto":
        yield f'Noise makes up {noise} of the kept directions. Lower n_features, or use "auto".'
    if not (validation and validation.fresh):
        yield "It has not been tried on fresh episodes. Give an env or episodes for that."
        return
    if len(weak := _weak_links(validation)) < len(validation.links):
        yield from (f"The camera's features tell next to nothing of {what}." for what in weak)
    if validation.clipped > TOLERATED_OUTLIERS:
        yield (
            f"On {validation.clipped:.0%} of fresh steps a feature lay far outside its usual "
            "range, where it is compressed. Rare events do this, and so does too short a fit."
        )
    if validation.moved:
        yield (
            f"Of the inputs that were constant during the fit, {validation.moved} moved on fresh "
            "episodes. The fit knows nothing of them; explore for longer."
        )
