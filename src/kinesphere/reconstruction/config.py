"""The tolerances of the second stage, in meters and seconds.

They were chosen on the rendered people of benchmarks/rendered.py. A sigma is the standard deviation that a term
allows. Those of velocities and accelerations are per frame of the lifting models' grid, at about 30 Hz.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class FitConfig:
    """The terms that every fit has.

    Attributes:
        ray_sigma: Of a keypoint with confidence 1 from its ray.
        outlier_sigmas: The distance from a ray, in sigmas, at which a keypoint has half its weight.
        bone_depth_sigma: Of a bone vector from the lifting model's, along the line of sight. This and
            `bone_lateral_sigma` are for a bone of 0.3 m, and grow with the square root of the length.
        pose_depth_sigma: The same, of a joint relative to the root.
        length_sigma: Of a link from its constant length.
        acceleration_sigma: Of a resting joint's acceleration relative to the root.
        fast_acceleration: The lifting model's acceleration at which `acceleration_sigma` has doubled.
        acceleration_fraction: The part of the lifting model's acceleration that is expected. The rest is jitter.
    """

    ray_sigma: float = 0.006
    outlier_sigmas: float = 2.5
    bone_depth_sigma: float = 0.04
    bone_lateral_sigma: float = 0.1
    pose_depth_sigma: float = 0.1
    pose_lateral_sigma: float = 0.08
    length_sigma: float = 0.004
    acceleration_sigma: float = 0.003
    fast_acceleration: float = 0.006
    acceleration_fraction: float = 0.5
    iteration_count: int = 3


@dataclass(frozen=True, kw_only=True)
class PhysicsConfig:
    """The terms of a whole body in a room.

    Attributes:
        root_distance_fraction: Of the root's distance from the lifting model's, as a fraction of it.
        root_acceleration_sigma: Of the root's acceleration along the line of sight.
        resting_sigma: Of the velocity of a joint that rests.
        resting_gain: How `resting_sigma` grows with the joint's measured speed.
        floor_sigma: Of a resting joint from the floor.
        free_fall_sigma: Of the center of mass's acceleration from gravity, in flight.
        limit_sigma: Of a joint beyond its range of motion.
        touch_sigma: Of the gap between a hand and what it touches.
    """

    root_distance_fraction: float = 0.1
    root_acceleration_sigma: float = 0.004
    resting_sigma: float = 0.0003
    resting_gain: float = 0.5
    floor_sigma: float = 0.015
    free_fall_sigma: float = 0.003
    limit_sigma: float = 0.01
    touch_sigma: float = 0.015


@dataclass(frozen=True, kw_only=True)
class ReconstructionConfig:
    """All tolerances.

    Attributes:
        max_ray_distance: The distance from its ray beyond which the fit has rejected a keypoint.
        chunk_frame_count: How many frames the optimizer solves at once, besides the overlap.
    """

    body: FitConfig = field(default_factory=FitConfig)
    wearer: FitConfig = field(default_factory=lambda: FitConfig(ray_sigma=0.03))
    hand: FitConfig = field(
        default_factory=lambda: FitConfig(
            ray_sigma=0.002,
            outlier_sigmas=4.0,
            bone_depth_sigma=0.025,
            bone_lateral_sigma=0.04,
            pose_depth_sigma=0.02,
            pose_lateral_sigma=0.03,
            length_sigma=0.002,
            acceleration_sigma=0.003,
            iteration_count=2,
        )
    )
    physics: PhysicsConfig = field(default_factory=PhysicsConfig)
    max_ray_distance: float = 0.08
    chunk_frame_count: int = 480
