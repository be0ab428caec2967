"""Draws docs/images/size.png: nonzeros against proved error, for exp(x) on [-1, 1]."""

from collections.abc import Iterable
from pathlib import Path

from benchmarks.approx import EXP, Sized, built, chapter, mlp, pwlf
from nnbuild.views.plots.sweep import Point, write

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "size.png"


def front(results: Iterable[Sized]) -> list[Point]:
    """Those that no smaller network beats."""
    points: list[Point] = []
    for result in sorted(results, key=lambda each: (each.nonzeros, each.error)):
        if not points or result.error < points[-1].x:
            points.append(Point(result.error, result.nonzeros))
    return points


def main() -> None:
    tols = [10.0**-power for power in range(1, 13)]
    shapes = [(4,), (8,), (16,), (32,), (64,), (16, 16), (32, 32), (64, 64)]
    results = {
        "approx (default)": (built(EXP.spec(tol), audit=True) for tol in tols),
        "approx, one hidden layer": (
            built(EXP.spec(tol, max_depth=2), audit=True) for tol in tols[:9]
        ),
        "the chapter's Xpn, tuned": (chapter("xpn", tol)[1] for tol in tols[:7]),
        "trained MLP, best of 3 seeds": (
            mlp(EXP, shape, 2000, seed) for shape in shapes for seed in range(3)
        ),
        "pwlf": (pwlf(EXP, pieces) for pieces in (3, 6, 12, 24, 48)),
    }
    curves = {name: front(each) for name, each in results.items()}
    title = "exp(x) on [−1, 1]: the size of a ReLU network against its proved error"
    write(curves, title, "nonzero weights and biases", PICTURE, inches=5.2, dpi=180)


if __name__ == "__main__":
    main()
