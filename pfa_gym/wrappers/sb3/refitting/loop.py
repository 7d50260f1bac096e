"""Train an agent, and refit its features a few times on the way."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from inspect import signature
from math import ceil, log2
from typing import Any, Literal, TypeVar

import numpy as np
from gymnasium.spaces import flatdim
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import CallbackList
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.vec_env import VecEnv
from tqdm.auto import tqdm

from pfa_gym.analysis.expansions.families import NAMED_EXPANSIONS
from pfa_gym.analysis.objective import Method
from pfa_gym.analysis.parameters import require_known, whole_number
from pfa_gym.data.layout import Layout
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.model.keywords import FIT_ARGUMENTS
from pfa_gym.model.planning import check_fit_size, default_steps, least_steps
from pfa_gym.model.settings import FitSettings
from pfa_gym.wrappers.construction import fit_keywords
from pfa_gym.wrappers.sb3.refitting.networks import entry_layers
from pfa_gym.wrappers.sb3.refitting.preloading import catch_up, preload
from pfa_gym.wrappers.sb3.refitting.recorder import Recorder
from pfa_gym.wrappers.sb3.refitting.replay import buffer_class
from pfa_gym.wrappers.sb3.refitting.seam import Seam
from pfa_gym.wrappers.sb3.refitting.switching import Refit, carry_over, require_switchable
from pfa_gym.wrappers.sb3.stacks import feature_model_of

Agent = TypeVar("Agent", bound=BaseAlgorithm)

MOST_REFITS = 5
LAST_REFIT = 0.6
"""The share of the run after which an agent is left to settle on its features."""


def learn(
    agent: Agent,
    total_timesteps: int,
    callback: MaybeCallback = None,
    *,
    refits: Literal["auto"] | Iterable[int] = "auto",
    method: Method | None = None,
    fit_kwargs: Mapping[str, Any] | None = None,
    progress: bool = True,
    **keywords: Any,
) -> Agent:
    """Do what ``agent.learn`` does, and move the agent to better features as it goes.

    Its own steps are recorded, and features are fitted on them a few times. A fit is taken if it
    gains something and the agent, carried over, still acts as before. On a raw env, a run in which
    none is taken is the very run of ``agent.learn``. On a wrapper, an off-policy agent first
    learns from what the wrapper explored.

    The agent, its wrappers and any ``EvalCallback``'s env change in place, so the agent is valid
    on ``agent.get_env()`` even after an error. ``agent.refits`` lists each `Refit` as a dict.

    Parameters
    ----------
    agent : BaseAlgorithm
    total_timesteps : int
    callback : as for ``agent.learn``
    refits : "auto" or step counts
        When to fit, in steps of this call. ``"auto"`` is up to five times, ever less often.
    method : {"pfa", "sfa"}, optional
        By default the wrapper's, and ``"pfa"`` on a raw env.
    fit_kwargs : dict, optional
        Keywords for `FeatureModel.fit`, over those of the wrapper's model.
    progress : bool
        Whether to print a line for each refit. The agent's logger gets it either way.
    **keywords
        For ``agent.learn``, such as ``tb_log_name`` or ``reset_num_timesteps``.

    Returns
    -------
    The same agent.
    """
    if not isinstance(agent, BaseAlgorithm):
        raise TypeError(f"learn takes a Stable-Baselines3 agent, such as PPO, not {agent!r}.")
    total = whole_number("total_timesteps", total_timesteps, least=0)
    require_known(keywords, [*signature(agent.learn).parameters, "refits", "method", "fit_kwargs"])
    followers = list(dict.fromkeys(_evaluators(callback)))
    with Recorder(agent) as recorder:
        seam = Seam(agent.env)  # type: ignore[arg-type]
        fitting = _fit_arguments(seam, method, fit_kwargs or {})
        names = fitting.get("channel_names", recorder.layout.flatten.names)
        layout = Layout(seam.spaces[0], fitting.get("passthrough"), names, pass_mask=True)
        due = _schedule(refits, total, layout, seam.model is not None)
        if isinstance(refits, str) or due:
            settings = _settings(fitting, seam.model)
            check_fit_size(layout, recorder.sample_steps, settings)
            if isinstance(refits, str) and not seam.model:
                due = sorted({max(step, least_steps(layout, settings)) for step in due})
            require_switchable(seam, followers)
            entry_layers(agent, layout)
            buffer_class(agent, layout)

        def refit() -> Refit:
            try:
                model = FeatureModel.fit(recorder.episodes(), **fitting)
            except ValueError as error:
                reason = f"the fit failed: {str(error).rstrip('.')}"
                return Refit(agent.num_timesteps, False, reason, flatdim(agent.observation_space))
            return carry_over(recorder, model, followers=followers)

        bar = keywords.pop("progress_bar", False)
        run = _Run(recorder, due, isinstance(refits, str), refit, callback, bar, progress)
        run.train(total, keywords)
    return agent


class _Switched(Exception):
    """Leaves ``agent.learn``, whose local variables hold the old env and the old buffer."""


class _Run(CallbackList):
    """Refits between rollouts, and lets the user's callback see one unbroken run."""

    def __init__(
        self,
        recorder: Recorder,
        due: list[int],
        may_skip: bool,
        refit: Callable[[], Refit],
        callback: MaybeCallback,
        bar: bool,
        progress: bool,
    ) -> None:
        super().__init__([])
        self._recorder, self._due, self._refit = recorder, due, refit
        self._may_skip = may_skip
        self._given, self._bar, self._progress = callback, bar, progress
        self._clock: dict[str, Any] = {}

    def train(self, total: int, keywords: dict[str, Any]) -> None:
        """Call ``agent.learn``, and after each switch again for the steps that are left."""
        agent: Any = self._recorder.agent
        custom_logger, self._total = agent._custom_logger, total
        if keywords.get("reset_num_timesteps", True) or not hasattr(agent, "refits"):
            agent.refits = []
        try:
            while True:
                try:
                    agent.learn(total, self, **keywords)
                    return
                except _Switched:
                    total = agent._total_timesteps - agent.num_timesteps
                    keywords = keywords | {"reset_num_timesteps": False}
                    agent._custom_logger = True
        except BaseException as error:
            vars(error)["agent"] = agent
            error.add_note("The agent so far is this error's .agent, valid on its get_env().")
            raise
        finally:
            agent._custom_logger = custom_logger

    def _init_callback(self) -> None:
        if not self.callbacks:
            self.callbacks = [self.model._init_callback(self._given, self._bar)]

    def _on_training_start(self) -> None:
        agent: Any = self.model
        if self._clock:
            vars(agent).update(self._clock)
            return
        self._clock = {
            name: vars(agent)[name] for name in ("start_time", "_num_timesteps_at_start")
        }
        super()._on_training_start()
        if (steps := preload(self._recorder)) and (explored := self._recorder.explored):
            self._report(f"The replay buffer starts with the {steps:,} steps of exploration.")
            warm_up, agent.learning_starts = (
                agent.learning_starts,
                max(agent.learning_starts - steps, 0),
            )
            catch_up(agent, min(steps - warm_up, self._total), explored.n_steps / len(explored))

    def _on_rollout_start(self) -> None:
        agent: Any = self.model
        done = agent.num_timesteps - agent._num_timesteps_at_start
        if self._due and self._due[0] <= done:
            self._due = [step for step in self._due if step > done]
            futile = not self._recorder.has_learned()
            refit = self._refit()
            agent.refits.append(asdict(refit))
            self._report(str(refit))
            self.logger.record("features/refits_taken", sum(each["taken"] for each in agent.refits))
            self.logger.record("features/inputs", flatdim(agent.observation_space))
            self.logger.record("features/offered", refit.new_width)
            if refit.lost is not None:
                self.logger.record("features/lost", refit.lost)
            if refit.taken and futile and hasattr(agent, "replay_buffer"):
                # Its updates on raw input led nowhere. On features the same steps can do better.
                steps = min(done - agent.learning_starts, default_steps(self._recorder.layout))
                catch_up(agent, steps, done / max(agent._episode_num, 1))
            if refit.taken:
                raise _Switched
            if self._may_skip and len(self._due) > 1 and not feature_model_of(agent.env):
                del self._due[0]  # Raw input lacks nothing, so the agent can afford to wait.
        if not self._due:
            self._recorder.close()
        super()._on_rollout_start()

    def _report(self, line: str) -> None:
        self.logger.info(line)
        printed = any(
            getattr(each, "file", None) is sys.stdout for each in self.logger.output_formats
        )
        if self._progress and not printed:
            tqdm.write(line, sys.stderr)


def _evaluators(callback: Any) -> Iterator[Any]:
    """Yield the callbacks, however nested, that have an evaluation env."""
    if isinstance(getattr(callback, "eval_env", None), VecEnv):
        yield callback
    children = callback if isinstance(callback, list) else getattr(callback, "callbacks", [])
    nested = (getattr(callback, name, None) for name in ("callback", "callback_on_new_best"))
    for child in filter(None, [*children, *nested]):
        yield from _evaluators(child)


def _fit_arguments(seam: Seam, method: Method | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords of `FeatureModel.fit`: those given, over those of the present model."""
    require_known(given, FIT_ARGUMENTS)
    if (model := seam.model) is None:
        return {"method": method or "pfa", **given}
    if method not in (None, model.method):
        raise ValueError(
            f"method={method!r} contradicts the agent's {model.method.upper()} wrapper."
        )
    inherited = fit_keywords(model.settings) | seam.held("fit_keywords")
    return {"method": model.method, "passthrough": model.layout.passed, **inherited, **given}


def _settings(fitting: Mapping[str, Any], model: FeatureModel | None) -> FitSettings:
    expansion = fitting.get("expansion")
    inherited = model and isinstance(expansion, str) and expansion == model.settings["expansion"]
    if inherited and expansion not in ("auto", *NAMED_EXPANSIONS):
        raise ValueError(
            f"This model was fitted with the expansion {expansion}, which it holds only by name. "
            'Give it again as fit_kwargs={"expansion": ...}, or pass refits=().'
        )
    return FitSettings(fitting["method"], **fit_keywords(fitting))


def _schedule(refits: Any, total: int, layout: Layout, wrapped: bool) -> list[int]:
    """Return the steps after which to fit. ``"auto"`` about doubles them each time."""
    if isinstance(refits, str) and refits == "auto":
        usual, last = default_steps(layout), LAST_REFIT * total
        first = max(usual / (1 if wrapped else 4), min(total / 40, 2 * usual))
        if last < first:
            return []
        count = min(1 + ceil(log2(last / first)), MOST_REFITS)
        return [round(step) for step in np.geomspace(first, last, count)]
    if isinstance(refits, str) or not isinstance(refits, Iterable):
        raise ValueError(f'refits must be "auto", () or step counts as in (5000,), not {refits!r}.')
    steps = sorted(whole_number("Each of refits", step, least=1) for step in refits)
    if steps and steps[-1] >= total:
        raise ValueError(f"A refit at step {steps[-1]:,} would come after all {total:,} steps.")
    return steps
