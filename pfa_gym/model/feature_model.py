"""The frozen map from observations to features and predictions."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import fields, replace
from typing import IO, Any, Self, TypeVar, Unpack

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Discrete

from pfa_gym.analysis.objective import Method
from pfa_gym.analysis.parameters import DEFAULT_SEED, require_known, seed_from
from pfa_gym.analysis.stages import STAGE_KINDS, Stage, apply_stages, chunks
from pfa_gym.data import storage
from pfa_gym.data.episodes import Episodes
from pfa_gym.data.extras import require_extra
from pfa_gym.data.layout import Layout, Passthrough
from pfa_gym.data.space_records import differences, from_record, to_record
from pfa_gym.data.spaces import AnyArray, Flattener
from pfa_gym.dynamics import Dynamics, Forecast, run_episodes
from pfa_gym.images import fit_images
from pfa_gym.model.fitting import Fit, fit_features
from pfa_gym.model.keywords import FitKeywords
from pfa_gym.model.planning import check_fit_size, flat_channels, images_in
from pfa_gym.model.settings import FitSettings
from pfa_gym.model.stage_checks import check_stages

_KIND = "feature model"
Fitted = TypeVar("Fitted", bound=Stage | Dynamics | Forecast)


class FeatureModel:
    """Fitted features and their dynamics. Get one from `fit`, `load` or a wrapper.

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
    dynamics : Dynamics, Forecast or None
        What filters and predicts the features: a `Forecast` in older files, and None if the
        features are all that is emitted.
    channel_names : list of str
        Each flat column's name: as given, else from a Dict's keys, else its number.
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
        self.dynamics = _frozen(fit.dynamics) if fit.dynamics else None
        self.summary = fit.summary
        self.layout = layout
        self.observation_space = layout.flatten.space
        self.action_space = action_space
        self.constants = constants
        self.settings = dict(settings)
        self.method: str = settings["method"]
        self.env_name = env_name
        self.channel_names = layout.flatten.labels()
        self.n_features: int = fit.summary["n_features"]
        self.n_outputs = self.n_features + (self.dynamics.n_predictions if self.dynamics else 0)
        self.fingerprint = storage.digest(self._identity())
        self.output_space = layout.output_space(self.n_outputs, self.fingerprint)

    @classmethod
    def fit(
        cls,
        episodes: Episodes,
        method: Method = "pfa",
        *,
        passthrough: Passthrough = None,
        channel_names: Sequence[str] | None = None,
        seed: int | None = DEFAULT_SEED,
        **keywords: Unpack[FitKeywords],
    ) -> Self:
        """Fit a model. Equal episodes and keywords give an equal fingerprint.

        Parameters
        ----------
        episodes : Episodes
        method : {"pfa", "sfa"}
        passthrough : channel numbers, channel names or Dict keys, optional
            Left out of the fit, and handed on untouched after the predictions. A Dict's
            ``"action_mask"`` always is.
        channel_names : sequence of str, optional
            A name for each column of the flat observation. The default is the episodes' own.
        seed : int or None
            Seeds whatever the fit draws at random.
        **keywords
            See `FitSettings`.
        """
        if not isinstance(episodes, Episodes):
            raise TypeError(
                f"fit takes Episodes, not a {type(episodes).__name__}. Get them from explore, "
                "Episodes.from_table, Episodes.from_arrays or Episodes.load."
            )
        require_known(keywords, [field.name for field in fields(FitSettings)])
        settings = FitSettings(method, **keywords)
        names = episodes.channel_names if channel_names is None else channel_names
        layout = Layout(deepcopy(episodes.observation_space), passthrough, names, pass_mask=True)
        check_fit_size(layout, episodes.n_steps, settings)
        rollouts = [
            replace(rollout, observations=layout.sense(rollout.observations))
            for rollout in episodes.rollouts
        ]
        seed = seed_from(seed)
        least = 1 if settings.n_features == "auto" else settings.n_features
        front = fit_images(rollouts, images_in(layout), settings.objective, least, seed)
        fit = fit_features(front.rollouts, settings, seed, from_frames=bool(front.layers))
        given = {"channel_names": layout.flatten.names, "action_names": episodes.action_names}
        notes = {"images": front.summary} | {
            key: each and list(each) for key, each in given.items()
        }
        fit = Fit(front.layers + fit.stages, fit.dynamics, fit.summary | notes)
        flat = flat_channels(layout)  # A part layer reads a pixel even if it never moved.
        series = [each.observations[:, flat if front.layers else slice(None)] for each in rollouts]
        low = np.min([rows.min(axis=0) for rows in series], axis=0)
        high = np.max([rows.max(axis=0) for rows in series], axis=0)
        constants = np.array([layout.sensed[flat], low], float)[:, low == high]
        action_space = deepcopy(episodes.action_space)
        return cls(fit, layout, action_space, constants, plain(settings), episodes.env_name)

    def transform(self, observations: Any) -> AnyArray:
        """Return the features of a batch of observations, as float32 of shape (N, n_features).

        The batch is an array, or a dict or tuple of arrays, as a vector env gives it; or flat rows,
        as `Episodes` holds them. The filter and the predictions need history: see `outputs`.
        """
        rows = self.layout.flatten.batch(observations, "in row {row}")
        return self._features(rows).astype(np.float32)

    def outputs(self, episodes: Episodes) -> list[AnyArray]:
        """Return what a wrapper would have emitted: a float32 row for each observation.

        There is one array for each episode, of shape (T + 1, n_outputs + passed-through channels).
        A goal env's goals are left out, so this is its ``"observation"`` key. Named columns
        are matched by name.
        """
        self.check_spaces(episodes.observation_space, episodes.action_space)
        if not len(episodes):
            return []
        episodes = episodes.in_order(self.layout.flatten.names, self.summary.get("action_names"))
        rows = np.concatenate(episodes.observations)
        features = self._features(rows)
        outputs = np.empty((len(rows), self.n_outputs + len(self.layout.passed)), np.float32)
        outputs[:, : self.n_features] = features
        outputs[:, self.n_outputs :] = rows[:, self.layout.passed]
        if self.dynamics:
            actions = [self._as_read(each, episodes.action_space) for each in episodes.actions]
            for numbers, values, _ in run_episodes(self.dynamics, features, actions):
                outputs[numbers, : self.n_outputs] = values
        return np.split(outputs, np.cumsum([len(each) for each in episodes.observations])[:-1])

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

    def to_onnx(self, path: storage.FilePath) -> None:
        """Write the whole step, filter and predictions included, as one ONNX graph.

        Its inputs are ``observation``, the ``action`` that led to it, and ``state``, which is zeros
        at an episode's start. Its outputs are ``output`` and ``next_state``.
        """
        require_extra("onnx", "onnx", "Exporting a model")
        from pfa_gym.model.export import write_model

        write_model(self, path)

    @classmethod
    def load(cls, path: storage.FilePath | IO[bytes]) -> Self:
        """Read a file that `save` wrote. No code in it is run."""
        return storage.read(path, _KIND, cls._from_content)

    def __repr__(self) -> str:
        passed = f" + {len(self.layout.passed)} passed through" if len(self.layout.passed) else ""
        return (
            f"<FeatureModel {self.fingerprint}: {self.method.upper()} of "
            f"{self.env_name or 'recorded episodes'}, {len(self.layout.sensed):,} inputs -> "
            f"{self.n_features} features + {self.n_outputs - self.n_features} predictions{passed}>"
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _as_read(self, actions: AnyArray, space: Space[Any]) -> AnyArray:
        """Return flat actions as the dynamics read them. A log's may be a number, or none."""
        width = len(self.dynamics.resting_action) if self.dynamics else 0
        if isinstance(space, Discrete) and width == 1 < space.n:
            return np.asarray(space.start + actions.argmax(axis=1, keepdims=True))
        return actions[:, :width]

    def _features(self, rows: AnyArray) -> AnyArray:
        sensed = (self.layout.sense(chunk).astype(float) for chunk in chunks(rows))
        return np.concatenate([apply_stages(self.stages, each) for each in sensed])

    def _identity(self) -> dict[str, Any]:
        """Return everything that the output depends on."""
        key = "forecast" if isinstance(self.dynamics, Forecast) else "dynamics"
        return {
            "observation_space": to_record(self.observation_space),
            "action_space": to_record(self.action_space),
            "passthrough": self.layout.passed,
            "stages": stage_records(self.stages),
            key: self.dynamics and plain(self.dynamics),
        }

    @classmethod
    def _from_content(cls, content: dict[str, Any]) -> Self:
        stages = stages_from(content["stages"])
        key, kind = ("forecast", Forecast) if "forecast" in content else ("dynamics", Dynamics)
        dynamics = None if content[key] is None else kind(**content[key])
        names = content["summary"].get("channel_names")
        model = cls(
            Fit(stages, dynamics, content["summary"]),
            Layout(from_record(content["observation_space"]), content["passthrough"], names),
            from_record(content["action_space"]),
            content["constants"],
            content["settings"],
            content["env_name"],
        )
        model._check_parts()
        return model

    def _check_parts(self) -> None:
        """Raise a ValueError if the arrays that a file held do not fit together."""
        check_stages(self.stages, len(self.layout.sensed))
        if self._features(np.zeros((1, self.layout.flatten.width))).shape[1] != self.n_features:
            raise ValueError("its number of features does not match its stages")
        channels, _ = self.constants
        if self.constants.ndim != 2 or not np.isin(channels, self.layout.sensed).all():
            raise ValueError("its constant channels are not among those that it reads")
        n_actions = Flattener(self.action_space, "action").width
        shapes = self.dynamics.shapes(self.n_features, n_actions) if self.dynamics else {}
        for name, shape in shapes.items():
            if (array := getattr(self.dynamics, name)).shape != shape:
                raise ValueError(f"its {name} does not match its features and its action space")
            if not np.isfinite(array).all():
                raise ValueError("its weights hold NaN or infinity")


def stage_records(stages: Sequence[Stage]) -> list[dict[str, Any]]:
    """Return stages as a file holds them."""
    return [{"kind": stage.kind, "fields": plain(stage)} for stage in stages]


def stages_from(records: Sequence[dict[str, Any]]) -> tuple[Stage, ...]:
    """Undo `stage_records`."""
    for record in records:
        if record["kind"] not in STAGE_KINDS:
            raise storage.NewerFileError(f"it has a stage of the kind {record['kind']!r}")
    return tuple(STAGE_KINDS[each["kind"]](**each["fields"]) for each in records)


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
