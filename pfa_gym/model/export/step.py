"""One step of a feature model, from the env's values and a state to outputs and the next state."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from pfa_gym.data.layout import Layout
from pfa_gym.data.spaces import Flattener
from pfa_gym.data.storage import FilePath, replacing
from pfa_gym.dynamics import Forecast
from pfa_gym.model.export.dynamics import dynamics_step, forecast_step
from pfa_gym.model.export.graph import Graph, Value, joined
from pfa_gym.model.export.stages import through

if TYPE_CHECKING:
    from pfa_gym.model.feature_model import FeatureModel


def write_model(model: "FeatureModel", path: FilePath) -> None:
    """Do the work of `FeatureModel.to_onnx`."""
    step = StepGraph(model)
    step.write(path, step.output, [model.n_outputs + len(model.layout.passed)])


class Unchanged:
    """Stands in for a feature model where an agent reads the observation itself."""

    stages, dynamics, fingerprint = (), None, ""

    def __init__(
        self, observation_space: spaces.Space[Any], action_space: spaces.Space[Any]
    ) -> None:
        if not (isinstance(observation_space, spaces.Box) and len(observation_space.shape) == 1):
            raise ValueError(
                f"Without features, only an agent on a vector can be exported, and this one reads "
                f"{observation_space}."
            )
        self.layout, self.output_space = Layout(observation_space), observation_space
        self.action_space = action_space


class StepGraph:
    """A graph with the inputs ``observation``, ``action`` and ``state``, which can be added to.

    Parameters
    ----------
    model : FeatureModel or Unchanged
    extra_state : int
        How many values the additions will `recall` and `remember`.

    Attributes
    ----------
    graph : Graph
    output : Value
        What a wrapper would emit, without goals.
    """

    def __init__(self, model: "FeatureModel | Unchanged", extra_state: int = 0) -> None:
        self.graph, self._model = Graph(), model
        layout, dynamics = model.layout, model.dynamics
        act = Flattener(model.action_space, "action")
        self._rows, actions = self._input(layout.flatten), self._input(act)
        self._size = (dynamics.memory_size if dynamics else 0) + extra_state
        self._state = self.graph.input("state", np.float64, [self._size])
        self._recalled, self._remembered = 0, list[Value]()

        whole = len(layout.sensed) == layout.flatten.width
        sensed = self._rows if whole else self._rows.take(layout.sensed)
        output = through(model.stages, sensed, len(layout.sensed))
        if dynamics:
            step: Any = forecast_step if isinstance(dynamics, Forecast) else dynamics_step
            taken = actions.clip(*act.bounds()) if dynamics.uses_actions else None
            output, memory = step(dynamics, self.recall(dynamics.memory_size), taken, output)
            self.remember(memory)
        if len(layout.passed):
            output = joined([output, self._rows.take(layout.passed)])
        self.output = output.astype(np.float32)

    def goals(self) -> dict[str, Value]:
        """Return a goal env's goals, flat."""
        layout = self._model.layout
        return {
            key: self._rows.take(layout.columns(key)).astype(np.float32) for key in layout.goals
        }

    def recall(self, width: int) -> Value:
        """Return the next ``width`` values of the state."""
        self._recalled += width
        return self._state.columns(self._recalled - width, self._recalled)

    def remember(self, values: Value) -> None:
        """Give the next state's values in the place of those last recalled."""
        self._remembered.append(values)

    def write(self, path: FilePath, output: Value, shape: Sequence[int]) -> None:
        """Write the graph with this output, atomically."""
        state = joined(self._remembered) if self._remembered else self._state
        notes = {"fingerprint": self._model.fingerprint}
        if names := self._model.layout.flatten.names:
            notes["channel_names"] = json.dumps(names)
        outputs = {"output": (output, shape), "next_state": (state, [self._size])}
        content = self.graph.finish(outputs, notes)
        with replacing(path) as file:
            file.write(content)

    def _input(self, flatten: Flattener) -> Value:
        """Add an input as the env has it, or flat for a Dict or Tuple. Return it as flat rows."""
        space = flatten.space
        if isinstance(space, spaces.Dict | spaces.Tuple):
            dtype = np.result_type(flatten.dtype, np.float32)
            return self.graph.input(flatten.name, dtype, [flatten.width]).astype(np.float64)
        (part,) = flatten.parts
        values = self.graph.input(flatten.name, space.dtype, space.shape or ())
        if len(space.shape or ()) != 1:
            values = values.reshape(len(part.low))
        if part.firsts is None:
            return values.astype(np.float64)
        choice = np.searchsorted(part.firsts, np.arange(flatten.width), "right") - 1
        option = np.arange(flatten.width) - part.firsts[choice] + part.low[choice]
        return values.astype(np.int64).take(choice).equals(option).astype(np.float64)
