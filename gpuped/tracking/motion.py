"""How a box moves: a Kalman filter of steady velocity for its middle, its top and its height.

The top stands for the vertical position, because the head is the last part to be hidden.
"""

import math
from typing import Any

import numpy as np

from gpuped.devices.jit import inline

AXIS = np.dtype(
    [(name, "f8") for name in ("at", "speed", "at_variance", "covariance", "speed_variance")]
)  # in pixels and seconds, as of the last box
X, TOP, HEIGHT = range(3)

# Standard deviations for X, TOP and HEIGHT, in body heights.
JITTER = (0.04, 0.06, 0.06)  # of a box about the person
SPEED = (0.7, 0.25, 0.08)  # each second, of someone not seen before
SWERVE = (0.25, 0.1, 0.03)  # the change of speed in a second
LOOSER = (1.0, 2.0, 3.0)  # times as much again for a squat box, which moves more of its heights
TAILS = (8.0, 4.0, 3.0)  # degrees of freedom: few, as a box is sometimes far off

# A box's height over its width: of someone seen from the side; from above; and the divide.
UPRIGHT, SQUAT, FROM_ABOVE = 1.8, 1.3, 1.5


@inline
def squatness(slenderness: float) -> float:
    """Return 0 for a box of someone upright, rising to 1 for someone seen from above."""
    return min(max((UPRIGHT - slenderness) / (UPRIGHT - SQUAT), 0.0), 1.0)


@inline
def measure(box: np.ndarray) -> tuple[float, float, float]:
    """Return a box's X, TOP and HEIGHT."""
    left, top = np.float64(box[0]), np.float64(box[1])
    return (left + box[2]) / 2, top, max(box[3] - top, 1.0)


@inline
def begin(axis: Any, which: int, value: float, height: float) -> None:
    axis.at, axis.speed, axis.covariance = value, 0.0, 0.0
    axis.at_variance = (JITTER[which] * height) ** 2
    axis.speed_variance = (SPEED[which] * height) ** 2


@inline
def expect(axis: Any, which: int, elapsed: float, height: float) -> tuple[float, float]:
    """Return the mean and the variance of the next box's value."""
    variance = axis.at_variance + elapsed * (2 * axis.covariance + elapsed * axis.speed_variance)
    variance += (SWERVE[which] ** 2 * elapsed**3 / 3 + JITTER[which] ** 2) * height**2
    return axis.at + elapsed * axis.speed, variance


@inline
def correct(axis: Any, which: int, value: float, elapsed: float, height: float) -> None:
    """Take in a box's value. One that is far off is believed less."""
    mean, variance = expect(axis, which, elapsed, height)
    jitter, swerve = (JITTER[which] * height) ** 2, (SWERVE[which] * height) ** 2
    at_variance, error = variance - jitter, value - mean
    covariance = axis.covariance + elapsed * axis.speed_variance + swerve * elapsed**2 / 2
    variance += jitter * error**2 / (variance * TAILS[which])
    axis.at = mean + error * at_variance / variance
    axis.speed += error * covariance / variance
    axis.at_variance = at_variance * (1 - at_variance / variance)
    axis.covariance = covariance * (1 - at_variance / variance)
    axis.speed_variance += swerve * elapsed - covariance**2 / variance


@inline
def fit(which: int, error: float, variance: float, scale: float) -> float:
    """Return the log density of Student's t, against a spread as wide as `scale`."""
    tails = TAILS[which]
    surprise = (tails + 1) * math.log1p(error**2 / (variance * tails))
    return -(surprise + math.log(variance / scale**2)) / 2


@inline
def bridge(
    old: Any, new: Any, which: int, first: float, gap: float, height: float, unit: float
) -> float:
    """Return how well a path that began at `first` goes on from one that ended `gap` before."""
    jitter, swerve = (JITTER[which] * unit) ** 2, (SWERVE[which] * unit) ** 2
    doubt = old.speed_variance + new.speed_variance
    error = first - old.at - gap * (old.speed + new.speed) / 2
    variance = 4 * jitter + doubt * gap**2 / 4 + swerve * abs(gap) ** 3 / 12
    turn, usual = new.speed - old.speed, SPEED[which] * height
    turning = fit(which, turn, doubt + swerve * (abs(gap) + 1), usual)
    return fit(which, error, variance, height) + turning
