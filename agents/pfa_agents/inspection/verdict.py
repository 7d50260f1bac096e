"""A plain answer to whether a fit can be trusted."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mean
from typing import Self

from pfa_agents.inspection.trial import Trial
from pfa_gym import FeatureModel
from pfa_gym.model.planning import default_steps

TOLERATED_LOSS = 0.2
"""The R² that features may lose between the fit's held-out episodes and fresh ones."""
TOLERATED_ERROR = 0.5
TOLERATED_CLIPPING = 0.01
FEW_EPISODES = 5


@dataclass(frozen=True)
class Verdict:
    """Faults make a fit unfit for use. Cautions say where it may fall short."""

    faults: list[str]
    cautions: list[str]

    @classmethod
    def of(cls, model: FeatureModel, trial: Trial | None) -> Self:
        """Judge a model by its fit's summary, and by a trial if there was one."""
        return cls(list(_faults(model, trial)), list(_cautions(model, trial)))

    @property
    def headline(self) -> str:
        """One sentence."""
        if self.faults:
            return "Do not trust this fit."
        if self.cautions:
            return "This fit is usable, with cautions."
        return "This fit can be trusted: its features held up on fresh episodes."

    def __str__(self) -> str:
        notes = [
            textwrap.fill(note, 100, initial_indent="- ", subsequent_indent="  ")
            for note in self.faults + self.cautions
        ]
        return "\n".join([self.headline, *notes])


def _faults(model: FeatureModel, trial: Trial | None) -> Iterator[str]:
    directions = model.summary["directions"]
    if lost := sum(
        not each["kept"] and each["role"] in ("outcome", "driver") for each in directions
    ):
        yield (
            f"n_features={model.n_features} drops {lost} of the directions that reward or "
            'termination depend on. Use n_features="auto".'
        )
    if trial:
        claimed = mean(each["predictability"] for each in directions if each["kept"])
        if (found := 1 - trial.errors[0]) < claimed - TOLERATED_LOSS:
            yield (
                f"The features' R² was {claimed:.2f} in the fit and is {found:.2f} on fresh "
                "episodes. Check that the env is built as it was then, or explore for longer."
            )


def _cautions(model: FeatureModel, trial: Trial | None) -> Iterator[str]:
    summary = model.summary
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
        cause = "Reward and termination were no basis for dropping anything"
        yield (
            f"{cause if model.settings['relevance'] else 'Relevance was switched off'}, so the "
            "features may include distractors that are merely predictable."
        )
    if noise := sum(each["kept"] and each["role"] == "noise" for each in summary["directions"]):
        yield f'Noise makes up {noise} of the kept directions. Lower n_features, or use "auto".'
    if trial is None:
        yield "It has not been tried on fresh episodes. Give an env or episodes for that."
        return
    if trial.errors[0] > TOLERATED_ERROR:
        yield (
            f"Only {max(1 - trial.errors[0], 0):.0%} of the features' variance is predictable, so "
            "an agent still sees much noise. A smaller n_features may learn faster."
        )
    if trial.clipped > TOLERATED_CLIPPING:
        yield f"A feature was clipped on {trial.clipped:.0%} of fresh steps. Explore for longer."
    if trial.moved:
        yield (
            f"Of the inputs that were constant during the fit, {trial.moved} moved on fresh "
            "episodes. The fit knows nothing of them; explore for longer."
        )
