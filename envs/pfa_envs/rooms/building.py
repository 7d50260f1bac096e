"""What envs with the same map and sensor share, worked out once and only when it is needed."""

from functools import cached_property, lru_cache

from pfa_envs.rooms.floor_plan import FloorPlan
from pfa_envs.rooms.localiser import Localiser
from pfa_envs.rooms.paths import PathFinder
from pfa_envs.rooms.sensors import Lidar, Panorama, PositionSensor, Sensor, WallSensor
from pfa_envs.rooms.text_map import read_layout


class Building:
    """A floor plan with a sensor in it."""

    def __init__(self, layout: str, sensor: str, camera_shape: tuple[int, int]) -> None:
        self.plan = FloorPlan(read_layout(layout))
        sensors: dict[str, Sensor] = {
            "walls": WallSensor(self.plan),
            "lidar": Lidar(self.plan),
            "camera": Panorama(self.plan, camera_shape),
            "state": PositionSensor(self.plan),
        }
        self.sensor = sensors[sensor]

    @cached_property
    def paths(self) -> PathFinder:
        """The shortest paths of the plan."""
        return PathFinder(self.plan)

    @cached_property
    def localiser(self) -> Localiser:
        """The survey that turns the sensor's readings back into places."""
        return Localiser(self.sensor)


shared_building = lru_cache(maxsize=8)(Building)
