"""A dynamic bicycle model of a saloon car at constant speed, in the road's coordinates."""

import math
from dataclasses import dataclass

from pfa_envs.lane.road import Road

SPEED = 15.0  # m/s
MASS = 1500.0  # kg
YAW_INERTIA = 2500.0  # kg m²
FRONT, REAR = 1.2, 1.5  # m from the centre of mass to each axle
CORNERING_STIFFNESS = 80_000.0  # N/rad, of each axle
MAX_STEERING = 0.1  # rad, at the wheels
STEERING_LAG = 0.2  # s
SIDE_DRAG = 3.0  # kg/m: side force over (cross wind × air speed)
WIND_ARM = 0.4  # m that the wind's force acts ahead of the centre of mass
TIME_STEP = 0.1  # s
SUBSTEPS = 5


@dataclass(slots=True)
class Car:
    """The car's state. Lateral quantities and angles are positive to the left."""

    offset: float  # m from the middle of the lane
    heading: float  # rad, relative to the road
    distance: float = 0.0  # m along the road
    lateral_speed: float = 0.0  # m/s
    yaw_rate: float = 0.0  # rad/s
    steering: float = 0.0  # rad

    def settle_into(self, curvature: float) -> None:
        """Take the steering and motion of steady cornering on a bend of this curvature."""
        wheelbase = FRONT + REAR
        slip_per_metre = MASS * SPEED**2 * curvature / (wheelbase * CORNERING_STIFFNESS)
        self.yaw_rate = SPEED * curvature
        self.steering = wheelbase * curvature + slip_per_metre * (REAR - FRONT)
        self.lateral_speed = REAR * self.yaw_rate - SPEED * slip_per_metre * FRONT

    def drive(self, command: float, wind: float, road: Road) -> None:
        """Advance one time step with a steering `command` in [-1, 1] and a cross `wind` in m/s."""
        dt = TIME_STEP / SUBSTEPS
        follow = -math.expm1(-dt / STEERING_LAG)
        curvature = road.curvature(self.distance + SPEED * TIME_STEP / 2)
        gust = SIDE_DRAG * wind * math.hypot(SPEED, wind)
        for _ in range(SUBSTEPS):
            self.steering += follow * (command * MAX_STEERING - self.steering)
            front_slip = self.steering - (self.lateral_speed + FRONT * self.yaw_rate) / SPEED
            rear_slip = (REAR * self.yaw_rate - self.lateral_speed) / SPEED
            force = CORNERING_STIFFNESS * (front_slip + rear_slip) + gust
            torque = CORNERING_STIFFNESS * (FRONT * front_slip - REAR * rear_slip) + WIND_ARM * gust
            self.lateral_speed += dt * (force / MASS - SPEED * self.yaw_rate)
            self.yaw_rate += dt * torque / YAW_INERTIA

            cos, sin = math.cos(self.heading), math.sin(self.heading)
            along = (SPEED * cos - self.lateral_speed * sin) / (1 - curvature * self.offset)
            self.distance += dt * along
            self.offset += dt * (SPEED * sin + self.lateral_speed * cos)
            self.heading += dt * (self.yaw_rate - curvature * along)
