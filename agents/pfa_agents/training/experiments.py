"""The settings of a comparison, and of each run in it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal

from pfa_agents.training.representations import FITTED, REFITTED, REPRESENTATIONS
from pfa_agents.training.tasks import Task, as_json
from pfa_gym.analysis.parameters import check_whole, require_known, whole_number
from pfa_gym.data.storage import digest
from pfa_gym.model.keywords import FitKeywords

N_ENVS = 8
MOST_SEEDS, LAST_SEED = 1000, 10**7
TUNING_SEED = LAST_SEED + 1
LEARNING_RATES = (1e-3, 3e-4, 1e-4)
# Each use of an env counts its seeds from its own start, so no two meet the same episodes.
# Exploration counts from zero.
EXTRA_TRAINING_SEED, TRAINING_SEED, EVALUATION_SEED = 2**29, 2**30, 2**31
AGENT_SETTINGS: dict[str, dict[str, Any]] = {
    "ppo": {
        "n_steps": 128,
        "batch_size": 256,
        "gae_lambda": 0.9,
        "gamma": 0.98,
    },
    "sac": {
        "gamma": 0.98,
        "gradient_steps": N_ENVS // 2,
        "policy_kwargs": {"net_arch": [64, 64]},
    },
    "dqn": {
        "gamma": 0.98,
        "batch_size": 64,
        "train_freq": 1,
        "gradient_steps": N_ENVS // 4,
        "target_update_interval": 500,
        "exploration_fraction": 0.2,
        "buffer_size": 100_000,
    },
}


@dataclass(frozen=True)
class Experiment:
    """Representations × seeds on one task, all with the same agent and the same step budget.

    Parameters
    ----------
    task : Task
    steps : int
        Env steps for each run, exploration included.
    representations : sequence of str
        Names from `REPRESENTATIONS`. With ``"state"`` among them, returns are normalised.
    seeds : sequence of int
    algorithm : {"ppo", "sac", "dqn"}
    agent_kwargs : dict
        Keywords for the Stable-Baselines3 class, over those in `AGENT_SETTINGS`.
    fit_kwargs : dict
        Keywords for `FeatureModel.fit`. A representation's own keywords override them.
    exploration_steps : int or "auto"
    evaluation_episodes : int
        Episodes on unseen seeds that the trained agent plays deterministically.
    raw_limit : int
        If above `steps`, the agent on raw input trains on after its evaluation, until it reaches
        90% of the true-state agent's return or has taken this many steps.
    title : str
        For tables and plots. The default is the env's id.
    learning_rates : sequence of float, optional
        `compare` gives each representation the best of these, chosen on a seed that it does not
        report. The default is 1e-3, 3e-4 and 1e-4, unless `agent_kwargs` has a ``learning_rate``.
    """

    task: Task
    steps: int = 100_000
    representations: Sequence[str] = ("state", "raw", "pca", "sfa", "pfa")
    seeds: Sequence[int] = range(5)
    algorithm: str = "ppo"
    agent_kwargs: Mapping[str, Any] = field(default_factory=dict)
    fit_kwargs: Mapping[str, Any] = field(default_factory=dict)
    exploration_steps: int | Literal["auto"] = "auto"
    evaluation_episodes: int = 24
    raw_limit: int = 0
    title: str = ""
    learning_rates: Sequence[float] | None = None

    def __post_init__(self) -> None:
        _check_choice("algorithm", self.algorithm, AGENT_SETTINGS)
        counts = {"steps": 1, "evaluation_episodes": 1, "raw_limit": 0}
        if self.exploration_steps != "auto":
            counts["exploration_steps"] = 1
        for name, least in counts.items():
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least))
        for name in ("representations", "seeds"):
            values = getattr(self, name)
            if isinstance(values, str | int) or not 0 < len(values) <= MOST_SEEDS:
                raise ValueError(f"{name} must list 1 to {MOST_SEEDS:,} values, not {values!r}.")
            object.__setattr__(self, name, tuple(dict.fromkeys(values)))
        for seed in self.seeds:
            check_whole("A seed", seed, 0, LAST_SEED)
        self.runs()  # each checks its representation
        self._check_rates()
        if self.raw_limit > self.steps and "state" not in self.representations:
            raise ValueError('raw_limit needs "state" among the representations to set the mark.')
        require_known(self.fit_kwargs, [*FitKeywords.__annotations__, "passthrough"])
        object.__setattr__(self, "title", self.title or self.task.name)

    def _check_rates(self) -> None:
        if (rates := self.learning_rates) is None:
            return
        if "learning_rate" in self.agent_kwargs:
            raise ValueError("Give either learning rates to try, or the agent's learning_rate.")
        listed = [] if isinstance(rates, Real) else list(rates)
        if not listed or not all(isinstance(x, Real) and 0 < x < math.inf for x in listed):
            raise ValueError(f"learning_rates must list positive numbers, not {rates!r}.")
        object.__setattr__(self, "learning_rates", tuple(dict.fromkeys(map(float, listed))))

    @property
    def rates(self) -> Sequence[float]:
        """The learning rates to choose from. A run that was given none takes the first."""
        if "learning_rate" in self.agent_kwargs:
            return (self.agent_kwargs["learning_rate"],)
        return self.learning_rates or LEARNING_RATES

    @property
    def agent_settings(self) -> dict[str, Any]:
        """Every keyword that the agent's class gets."""
        rate = {"learning_rate": self.rates[0]}
        return {**AGENT_SETTINGS[self.algorithm], **self.agent_kwargs, **rate}

    def training_steps(self, budget: int, explored: int) -> int:
        """Return the steps of as many whole rollouts as `budget` leaves after exploration."""
        rollout: int = N_ENVS * (self.agent_settings["n_steps"] if self.algorithm == "ppo" else 1)
        if budget < explored + rollout:
            raise ValueError(
                f"{budget:,} steps leave none for training: exploration takes {explored:,}, and "
                f"the agent learns from {rollout:,} at a time. Raise steps, or lower "
                "exploration_steps."
            )
        return (budget - explored) // rollout * rollout

    def runs(self) -> list["Run"]:
        """Return every run, seed by seed."""
        return [Run(self, name, seed) for seed in self.seeds for name in self.representations]


@dataclass(frozen=True, eq=False)
class Run:
    """One agent's training. With a `mark`, it goes on up to the experiment's ``raw_limit``."""

    experiment: Experiment
    representation: str
    seed: int
    mark: float | None = None
    learning_rate: float | None = None

    def __post_init__(self) -> None:
        _check_choice("representation", self.representation, REPRESENTATIONS)
        check_whole("A seed", self.seed, 0, TUNING_SEED)
        object.__setattr__(self, "seed", int(self.seed))

    def __str__(self) -> str:
        which = f"trying rate {self.learning_rate}" if self.is_tuning else f"seed {self.seed}"
        return f"{self.experiment.title}, {self.representation}, {which}"

    @property
    def is_tuning(self) -> bool:
        """Whether the run only serves to choose a learning rate."""
        return self.seed == TUNING_SEED

    @property
    def agent_settings(self) -> dict[str, Any]:
        """The experiment's, with this run's learning rate."""
        rate = {} if self.learning_rate is None else {"learning_rate": self.learning_rate}
        return {**self.experiment.agent_settings, **rate}

    @property
    def task(self) -> Task:
        """The task as this run's agent meets it."""
        task = self.experiment.task
        return task.unobscured() if self.representation == "state" else task

    def settings(self) -> dict[str, Any]:
        """Return the settings that decide the result and no others, so equal runs are shared."""
        experiment = self.experiment
        settings = {
            "task": self.task.settings(),
            "representation": self.representation,
            "seed": self.seed,
            "steps": experiment.steps,
            "algorithm": experiment.algorithm,
            "agent": self.agent_settings,
            "n_envs": N_ENVS,
            "evaluation_episodes": experiment.evaluation_episodes,
        }
        if self.representation in FITTED:
            settings |= {"fit": experiment.fit_kwargs, "exploration": experiment.exploration_steps}
        if self.representation in REFITTED:
            settings |= {"fit": experiment.fit_kwargs}
        if self.mark is not None:
            settings |= {"mark": self.mark, "limit": experiment.raw_limit}
        return settings

    @property
    def key(self) -> str:
        """A digest of `settings`."""
        return digest(as_json(self.settings()))


def _check_choice(name: str, value: str, choices: Mapping[str, object]) -> None:
    if value not in choices:
        raise ValueError(f"There is no {name} {value!r}. Choose from {', '.join(choices)}.")
