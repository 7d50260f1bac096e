"""The wrappers for one `gymnasium.Env`."""

import json
import os
from typing import Any, ClassVar, SupportsFloat, Unpack

import gymnasium as gym
import numpy as np

from pfa_gym.analysis.objective import Method
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.model.stream import FeatureStream
from pfa_gym.wrappers.agreement import note_closed, note_opened
from pfa_gym.wrappers.construction import ModelSource, fit_keywords, obtain_model
from pfa_gym.wrappers.keywords import WrapperKeywords
from pfa_gym.wrappers.spaces import space_for
from pfa_gym.wrappers.tracks import Track


class FeatureWrapper(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """What `PFAObservationWrapper` and `SFAObservationWrapper` share: all but the method."""

    method: ClassVar[Method]

    def __init__(
        self,
        env: gym.Env[Any, Any],
        *,
        feature_model: ModelSource = None,
        **keywords: Unpack[WrapperKeywords],
    ) -> None:
        model, self.episodes, repeatable = obtain_model(
            env, "Env", self.method, feature_model, keywords
        )
        # `gym.make(env.spec)` must give these very features. Where plain arguments cannot
        # promise that, the spec holds the model itself.
        arguments = _as_json({"feature_model": feature_model, **keywords}) if repeatable else None
        gym.utils.RecordConstructorArgs.__init__(self, **arguments or {"feature_model": model})
        gym.Wrapper.__init__(self, env)
        self._use(model, FeatureStream(model))
        self.fit_keywords = fit_keywords(keywords)
        self.track: Track | None = None
        self._ended = False
        note_opened(self, fitted_here=feature_model is None)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env and forget the history. The model stays as it is."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._ended = False
        if track := self.track:
            track.begin(track.see.exact(observation)[0])
        return self._with_goals(self._stream.restart(observation)[0], observation), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the env, and replace its observation."""
        self._stream.act(action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        if track := self.track:
            taken, seen = track.act.exact(action), track.see.exact(observation)
            track.add(taken[0], float(np.asarray(reward).item()), seen[0], bool(terminated))
        # A step after an episode's end starts the next, if an Autoreset wrapper is inside.
        restarted = (0,) if self._ended else ()
        self._ended = terminated or truncated
        output = self._stream.observe(observation, restarted)[0]
        return self._with_goals(output, observation), reward, terminated, truncated, info

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        """Return a goal env's reward. Goals pass through untouched, so it needs no translation."""
        return self.env.get_wrapper_attr("compute_reward")(achieved_goal, desired_goal, info)

    def record_into(self, track: Track | None) -> None:
        """Write raw steps to a track from now on, or stop doing so. This serves `Recorder`."""
        self.track = track

    def switch_model(self, model: FeatureModel, stream: FeatureStream | None = None) -> None:
        """Emit other features from now on. This serves `carry_over`, which moves the agent too."""
        self._use(model, stream or FeatureStream(model))
        self._saved_kwargs, self._cached_spec = {"feature_model": model}, None

    def close(self) -> None:
        """Close the env."""
        note_closed(self)
        super().close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"episodes": None, "track": None}

    def _use(self, model: FeatureModel, stream: FeatureStream) -> None:
        self.feature_model, self.observation_space = model, space_for(model)
        self._stream, self._with_goals = stream, model.layout.with_goals


class PFAObservationWrapper(FeatureWrapper):
    """Replace observations by their predictable features and the predicted change of those.

    The constructor explores the env and fits, unless it is given a model. An observation is then
    a flat float32 vector of features, predictions and passed-through channels. A goal env keeps
    its Dict, with that vector under ``"observation"``.

    Parameters
    ----------
    env : gymnasium.Env
    feature_model : FeatureModel or path, optional
        Use this model, and explore nothing. This is how several envs share one fit.
    exploration_steps : int or "auto"
        ``"auto"`` grows with the observation's width.
    exploration_policy : str, callable or agent
        See `explore`.
    exploration_seconds : float, optional
        Stop exploring after this long.
    passthrough : channel numbers, channel names or Dict keys, optional
        Left out of the fit, and handed on untouched.
    channel_names : sequence of str, optional
        A name for each channel of the flat observation, for ``passthrough``, errors and reports.
    seed : int or None
        Seeds exploration and the fit, and nothing after them. The default is fixed, so that
        wrappers on equal envs get equal features.
    progress : bool
        Whether to show a progress bar.
    n_features, filter, predictions, order, horizon, lag, expansion, relevance, basis, use_actions
        See `FitSettings`.

    Attributes
    ----------
    feature_model : FeatureModel
    episodes : Episodes or None
        What it explored. Copies and pickles of the wrapper leave them out.

    Examples
    --------
    >>> env = PFAObservationWrapper(gym.make("Pendulum-v1"), n_features=3, predictions=(1, 5))
    >>> env.reset(seed=0)[0].shape
    (9,)
    """

    method = "pfa"


class SFAObservationWrapper(FeatureWrapper):
    """`PFAObservationWrapper` with slow features in place of predictable ones."""

    method = "sfa"


def _as_json(arguments: dict[str, Any]) -> dict[str, Any] | None:
    """Return the arguments as JSON would give them back, or None if one is an object."""

    def convert(value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        return list(value) if isinstance(value, range) else os.fspath(value)

    try:
        return dict(json.loads(json.dumps(arguments, default=convert)))
    except TypeError:
        return None
