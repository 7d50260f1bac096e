"""The experiments on the project's two simulators, which the scripts and the benchmark share."""

from pfa_agents.training.experiments import Experiment
from pfa_agents.training.tasks import Task

SIMULATORS = {
    "lane": Experiment(
        Task("pfa_envs:LaneKeeping-v0", {"sensor": "camera"}, state_kwargs={"sensor": "state"}),
        steps=100_000,
        title="Lane keeping by camera",
    ),
    "rooms": Experiment(
        Task(
            "pfa_envs:RoomNavigation-v0",
            {"layout": "four_rooms", "sensor": "walls", "goal": "fixed"},
            state_kwargs={"sensor": "state"},
        ),
        steps=100_000,
        title="Four rooms by wall sensor",
    ),
}
