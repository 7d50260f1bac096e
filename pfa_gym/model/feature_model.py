"""The frozen map from observations to features and predictions."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import fields, replace
from typing import IO, Any, Self, TypeVar, Unpack

import numpy as np
from gymnasium import Space

from pfa_gym.analysis.objective import Method
from pfa_gym.analysis.parameters import DEFAULT_SEED, require_known, seed_from
from pfa_gym.analysis.stages import STAGE_KINDS, Stage, apply_stages, chunks
from pfa_gym.data import storage
from pfa_gym.data.episodes import Episodes
from pfa_gym.data.layout import Layout, Passthrough
from pfa_gym.data.space_records import differences, from_record, to_record
from pfa_gym.data.spaces import AnyArray, Flattener
from pfa_gym.dynamics.forecast import Forecast
from pfa_gym.images import fit_hierarchy
from pfa_gym.model.fitting import Fit, fit_features
from pfa_gym.model.keywords import FitKeywords
from pfa_gym.model.planning import check_fit_size, flat_channels, images_in
from pfa_gym.model.settings import FitSettings

_KIND = "feature model"
Fitted = TypeVar("Fitted", Stage, Forecast)


class FeatureModel:
    """Fitted features and their predictor. Get one from `fit`, `load` or a wrapper.

    A model never changes, and an agent is valid only with the one that it was trained on.

    Attributes
    ----------
    n_features : int
    n_outputs : int
        Features and predictions together, without passed-through channels.
    fingerprint : str
        Equal for two models exactly if they hold the same numbers for the same spaces.
    method : {"pfa", "sfa"}
    settings : dict
        The fitting keywords, defaults included.
    summary : dict
        What the fit saw and decided, as JSON values.
    observation_space, action_space : gymnasium.Space
        Of the env that it was fitted for.
    output_space : gymnasium.Space
        What a wrapper with this model emits.
    env_name : str or None
    stages : tuple of Stage
        From the sensed channels of a flat observation to its features.
    forecast : Forecast
    constants : ndarray of shape (2, n)
        The sensed channels that never moved during exploration, and their values.

    Examples
    --------
    >>> import gymnasium as gym
    >>> from pfa_gym import explore
    >>> episodes = explore(gym.make("Pendulum-v1"), 2000)
    >>> model = FeatureModel.fit(episodes, n_features=2)
    >>> model.transform(episodes.observations[0]).shape
    (201, 2)
    """

    def __init__(
        self,
        fit: Fit,
        layout: Layout,
        action_space: Space[Any],
        constants: AnyArray,
        settings: Mapping[str, Any],
        env_name: str | None,
    ) -> None:
        self.stages = tuple(_frozen(stage) for stage in fit.stages)
        self.forecast = _frozen(fit.forecast)
        self.summary = fit.summary
        self.layout = layout
        self.observation_space = layout.flatten.space
        self.action_space = action_space
        self.constants = constants
        self.settings = dict(settings)
        self.method: str = settings["method"]
        self.env_name = env_name
        self.n_features: int = self.forecast.weights.shape[1] - len(self.forecast.resting_action)
        self.n_outputs = self.n_features + len(self.forecast.offset)
        self.fingerprint = storage.digest(self._identity())
        self.output_space = layout.output_space(self.n_outputs, self.fingerprint)

    @classmethod
    def fit(
        cls,
        episodes: Episodes,
        method: Method = "pfa",
        *,
        passthrough: Passthrough = None,
        seed: int | None = DEFAULT_SEED,
        **keywords: Unpack[FitKeywords],
    ) -> Self:
        """Fit a model. Equal episodes and keywords give an equal fingerprint.

        Parameters
        ----------
        episodes : Episodes
        method : {"pfa", "sfa"}
        passthrough : channel numbers or Dict keys, optional
            Left out of the fit, and handed on untouched after the predictions.
        seed : int or None
            Seeds whatever the fit draws at random.
        **keywords
            See `FitSettings`.
        """
        if not isinstance(episodes, Episodes):
            raise TypeError(
                f"fit takes Episodes, not a {type(episodes).__name__}. Get them from explore, "
                "Episodes.from_arrays or Episodes.load."
            )
        require_known(keywords, [field.name for field in fields(FitSettings)])
        settings = FitSettings(method, **keywords)
        layout = Layout(deepcopy(episodes.observation_space), passthrough)
        check_fit_size(layout, episodes.n_steps, settings)
        rollouts = [
            replace(rollout, observations=layout.sense(rollout.observations))
            for rollout in episodes.rollouts
        ]
        seed = seed_from(seed)
        front = fit_hierarchy(rollouts, images_in(layout), settings, seed)
        fit = fit_features(front.rollouts, settings, seed)
        fit = Fit(front.layers + fit.stages, fit.forecast, fit.summary | {"images": front.summary})
        flat = flat_channels(layout)  # Shared weights read a pixel even if it never moved.
        low = np.min([rollout.observations.min(axis=0) for rollout in rollouts], axis=0)[flat]
        high = np.max([rollout.observations.max(axis=0) for rollout in rollouts], axis=0)[flat]
        constants = np.array([layout.sensed[flat], low], float)[:, low == high]
        action_space = deepcopy(episodes.action_space)
        return cls(fit, layout, action_space, constants, plain(settings), episodes.env_name)

    def transform(self, observations: Any) -> AnyArray:
        """Return the features of a batch of observations, as float32 of shape (N, n_features).

        The batch is an array, or a dict or tuple of arrays, as a vector env gives it; or flat rows,
        as `Episodes` holds them. For predictions, which need history, see `outputs`.
        """
        rows = self.layout.flatten.batch(observations, "in row {row}")
        sensed = (self.layout.sense(chunk).astype(float) for chunk in chunks(rows))
        return np.concatenate(
            [apply_stages(self.stages, each) for each in sensed], dtype=np.float32
        )

    def outputs(self, episodes: Episodes) -> list[AnyArray]:
        """Return what a wrapper would have emitted: a float32 row for each observation.

        There is one array for each episode, of shape (T + 1, n_outputs + passed-through channels).
        A goal env's goals are left out, so this is its ``"observation"`` key.
        """
        self.check_spaces(episodes.observation_space, episodes.action_space)
        if not len(episodes):
            return []
        rows = np.concatenate(episodes.observations)
        features = self.transform(rows)
        resting = self.forecast.resting_action[None]
        actions = np.concatenate([part for each in episodes.actions for part in (resting, each)])
        lengths = np.array([len(each) for each in episodes.observations])
        firsts = np.repeat(lengths.cumsum() - lengths, lengths)[:, None]
        past = np.maximum(np.arange(len(rows))[:, None] - np.arange(self.forecast.depth), firsts)
        steps = np.hstack([features, actions])
        predictions = np.concatenate([self.forecast(steps[each]) for each in chunks(past)])
        joined = np.hstack([features, predictions, rows[:, self.layout.passed]], dtype=np.float32)
        return np.split(joined, lengths.cumsum()[:-1])

    def check_spaces(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        """Raise a ValueError that says how an env's spaces differ from this model's."""
        found = differences(self.observation_space, observation_space, "observation")
        found += differences(self.action_space, action_space, "action")
        if found:
            raise ValueError(
                f"This feature model was fitted for other spaces ({self.env_name or 'recorded'}). "
                f"{'; '.join(found)}. Build the env as it was built then, or fit a new model."
            )

    def save(self, path: storage.FilePath) -> None:
        """Write one file of JSON and plain arrays, atomically."""
        with storage.replacing(path) as file:
            self.write(file)

    def write(self, file: IO[bytes]) -> None:
        """Write what `save` does to an open binary file."""
        if any(stage.kind is None for stage in self.stages):
            raise ValueError(
                "This model holds a callable of your own, and a file holds no code. Fit with a "
                "built-in expansion, or apply your function in a TransformObservation wrapper."
            )
        notes = {"constants": self.constants, "settings": self.settings, "summary": self.summary}
        storage.write(file, _KIND, self._identity() | notes | {"env_name": self.env_name})

    @classmethod
    def load(cls, path: storage.FilePath | IO[bytes]) -> Self:
        """Read a file that `save` wrote. No code in it is run."""
        return storage.read(path, _KIND, cls._from_content)

    def __repr__(self) -> str:
        passed = f" + {len(self.layout.passed)} passed through" if len(self.layout.passed) else ""
        return (
            f"<FeatureModel {self.fingerprint}: {self.method.upper()} of "
            f"{self.env_name or 'recorded episodes'}, {len(self.layout.sensed):,} inputs -> "
            f"{self.n_features} features + {len(self.forecast.offset)} predictions{passed}>"
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _identity(self) -> dict[str, Any]:
        """Return everything that the output depends on."""
        return {
            "observation_space": to_record(self.observation_space),
            "action_space": to_record(self.action_space),
            "passthrough": self.layout.passed,
            "stages": [{"kind": stage.kind, "fields": plain(stage)} for stage in self.stages],
            "forecast": plain(self.forecast),
        }

    @classmethod
    def _from_content(cls, content: dict[str, Any]) -> Self:
        for stage in content["stages"]:
            if stage["kind"] not in STAGE_KINDS:
                raise storage.NewerFileError(f"it has a stage of the kind {stage['kind']!r}")
        stages = tuple(STAGE_KINDS[each["kind"]](**each["fields"]) for each in content["stages"])
        forecast = Forecast(**content["forecast"])
        numbers = storage.split_arrays([content["stages"], content["forecast"]])[1]
        if any(np.isnan(array).any() for array in numbers):
            raise ValueError("its weights hold NaN")
        model = cls(
            Fit(stages, forecast, content["summary"]),
            Layout(from_record(content["observation_space"]), content["passthrough"]),
            from_record(content["action_space"]),
            content["constants"],
            content["settings"],
            content["env_name"],
        )
        n_actions = Flattener(model.action_space, "action").width
        n_features = model.transform(np.zeros((1, model.layout.flatten.width))).shape[1]
        expected = (n_features + n_actions, len(forecast.offset), n_actions)
        if (*forecast.weights.shape[1:], *forecast.resting_action.shape) != expected:
            raise ValueError("its forecast does not match its features and its action space")
        return model


def plain(record: Any) -> dict[str, Any]:
    """Return a dataclass's fields as arrays and JSON values, and any other object by its name."""
    return {field.name: _plain_value(getattr(record, field.name)) for field in fields(record)}


def _plain_value(value: Any) -> Any:
    if value is None or isinstance(value, np.ndarray | np.generic | str | int | float):
        return value
    if isinstance(value, Sequence):
        return [_plain_value(each) for each in value]
    # A default repr holds an address, which differs from run to run.
    name = getattr(value, "__qualname__", type(value).__qualname__)
    return name if " at 0x" in repr(value) else repr(value)


def _frozen(record: Fitted) -> Fitted:
    """Copy the arrays as read-only and in C order, so that a loaded model rounds as this one."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            values[name] = value.copy(order="C")
            values[name].setflags(write=False)
    return replace(record, **values)
