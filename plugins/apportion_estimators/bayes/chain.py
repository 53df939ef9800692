"""Samples kernels. With few payoffs, the single best one overfits badly."""

import math
from collections.abc import Callable

import numpy as np

from apportion import Floats

_ENERGY_ERROR = 0.1  # the aim for one step, per root of the dimension
_MEMORY = 2.0  # how far a latent moves, in its standard deviations, before it forgets its heading
_LONGEST_STEP = 0.8


class Chain:
    """Microcanonical Langevin Monte Carlo (Robnik and Seljak, 2023), resumed in every round.

    It moves at a constant speed and gradients only turn it, so a steep start cannot throw it off.
    """

    def __init__(self, size: int, temperature: float) -> None:
        self._temperature = temperature
        self.position: Floats = np.zeros(size)
        self._step = 0.3

    def walk(
        self,
        energy: Callable[[Floats], tuple[float, Floats]],
        spreads: Floats,
        steps: int,
        rng: np.random.Generator,
    ) -> Floats:
        """The positions after each step, less the first quarter."""
        size = len(self.position)
        heading = _unit(rng.normal(size=size))
        height, gradient = energy(self.position)
        path = []
        for _ in range(steps):
            length = self._step * math.sqrt(size)
            reach = length / 2 / self._temperature * spreads
            midway, first = _turn(heading, reach * gradient)
            position = self.position + length * spreads * midway
            new_height, new_gradient = energy(position)
            turned, second = _turn(midway, reach * new_gradient)
            error = abs(first + second + (new_height - height) / self._temperature)
            error /= _ENERGY_ERROR * math.sqrt(size)
            if error > 8 and new_height > height:
                heading = -heading
            else:
                self.position, height, gradient = position, new_height, new_gradient
                heading = turned
            change = min(max((error + 1e-9) ** -0.1, 0.6), 1.1)
            self._step = min(self._step * change, _LONGEST_STEP)
            jostle = math.sqrt(math.expm1(2 * self._step / _MEMORY) / size)
            heading = _unit(heading + jostle * rng.normal(size=size))
            path.append(self.position)
        return np.array(path[steps // 4 :])


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / (np.linalg.norm(vector) or 1))


def _turn(heading: Floats, slope: Floats) -> tuple[Floats, float]:
    """The heading after bending downhill, and the kinetic energy gained."""
    freedom, downhill = len(heading) - 1, -_unit(slope)
    angle, cosine = float(np.linalg.norm(slope)) / freedom, float(heading @ downhill)
    decay = math.exp(-angle)
    turned = downhill * (1 - decay) * (1 + decay + cosine * (1 - decay)) + 2 * decay * heading
    gain = angle + math.log(max((1 + cosine + (1 - cosine) * decay**2) / 2, 1e-300))
    return _unit(turned), freedom * gain
