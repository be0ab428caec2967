"""Seeded training on a bell curve. `python -m benchmarks.training` rewrites the file in data/."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

import nnbuild


@dataclass(frozen=True)
class Bell:
    """exp(-|x|^2 / spread) on [-1, 1]^inputs."""

    inputs: int
    spread: int = 1

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return np.exp(-(points**2).sum(axis=1, keepdims=True) / self.spread)

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Points of the box, some of them on its faces and corners."""
        return rng.uniform(-1.15, 1.15, (count, self.inputs)).clip(-1, 1)

    def problem(self, path: Path) -> dict[str, object]:
        """The options of `prove_error` for a saved network that stands for this function."""
        points = self.draw(np.random.default_rng(1), 20_000)
        errors = nnbuild.load(path)(points, dtype="float64") - self(points)
        target = f"exp(-sum(x^2)/{self.spread})"
        return {"target": target, "domain": [-1, 1], "sampled": np.abs(errors).max()}


def initial(widths: Sequence[int], rng: np.random.Generator) -> list[list[np.ndarray]]:
    """Random float32 [weights, bias] for each layer."""
    return [
        [(rng.uniform(-1, 1, shape) / np.sqrt(n)).astype(np.float32) for shape in ((m, n), m)]
        for n, m in pairwise(widths)
    ]


def train(bell: Bell, hidden: Sequence[int], steps: int) -> list[list[np.ndarray]]:
    """Least squares by Adam, on fresh points at each step."""
    rng = np.random.default_rng(0)
    layers = initial([bell.inputs, *hidden, 1], rng)
    moments = [[np.zeros((2, *array.shape), np.float32) for array in layer] for layer in layers]
    for step in range(steps):
        values = [bell.draw(rng, 128).astype(np.float32)]
        for weights, bias in layers[:-1]:
            values.append(np.maximum(values[-1] @ weights.T + bias, 0))
        slope = values[-1] @ layers[-1][0].T + layers[-1][1] - bell(values[0])
        rate = 5e-3 * min(step / 100, 1 - step / steps)  # the ramp replaces Adam's bias correction
        for layer, moment, value in reversed(list(zip(layers, moments, values))):
            gradients = slope.T @ value, slope.sum(axis=0)
            slope = slope @ layer[0] * (value > 0)
            for array, (mean, square), gradient in zip(layer, moment, gradients):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 - square)
                array -= rate * mean / (np.sqrt(square) + 1e-8)
    return layers


def save(layers: Sequence[Sequence[np.ndarray]], path: Path) -> Path:
    """Write plain W1, b1, ..."""
    named = (zip((f"W{k}", f"b{k}"), layer) for k, layer in enumerate(layers, start=1))
    np.savez(path, **{name: array for pairs in named for name, array in pairs})
    return path


GAUSS4 = Path(__file__).parent / "data" / "trained_gauss4_4-24-24-1.npz"

if __name__ == "__main__":
    save(train(Bell(4), [24, 24], steps=30_000), GAUSS4)
