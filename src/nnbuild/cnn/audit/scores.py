"""What is measured on samples: scores on held-out rows, and the error against the size."""

from collections.abc import Sequence

import numpy as np

from nnbuild.cnn.core import indices
from nnbuild.cnn.core.model import CNN
from nnbuild.cnn.core.ridge import Ridge
from nnbuild.cnn.core.search import peaks, target_on
from nnbuild.cnn.core.windows import Windows, score
from nnbuild.cnn.recordings import held_out_windows
from nnbuild.cnn.request import CnnRequest
from nnbuild.core.errors import InputError
from nnbuild.core.formula.expression import Expr
from nnbuild.core.layer import Floats
from nnbuild.core.report import ErrorCurve, Scores, finite


def predict(cnn: CNN, ridges: Sequence[Ridge], x: Floats) -> Floats:
    """With stored ridge functions in place of the convolutions, on the same clipped inputs."""
    z = cnn.scaling.inward(x)
    return np.column_stack([cnn.scaling.normalise(ridge).rounded()(z) for ridge in ridges])


def unscored(cnn: CNN, request: CnnRequest) -> str | None:
    """A sentence on what could not be scored and why, or None if nothing is lacking."""
    found = _windows(cnn, request)
    if not isinstance(found, InputError):
        return None
    return f"The validation and test rows could not be scored, because {found.cause}."


def _windows(cnn: CNN, request: CnnRequest) -> tuple[Windows, Windows] | InputError | None:
    try:
        return held_out_windows(cnn, request.data) if cnn.held_out and request.data else None
    except InputError as error:
        return error


def scores(cnn: CNN, request: CnnRequest) -> dict[str, Scores] | None:
    held, task, parts = cnn.held_out, request.data, _windows(cnn, request)
    if not (held and task and isinstance(parts, tuple)):
        return None

    def on(part: Windows) -> Scores:
        with np.errstate(all="ignore"):
            own = finite(score(cnn.run(part.x), part.y))
        linear = score(predict(cnn, held.linear, part.x), part.y)
        persistence = score(part.persistence, part.y) if task.horizon else None
        return Scores(len(part.y), own, linear, persistence)

    return {"validation": on(parts[0]), "test": on(parts[1])}


def curve(cnn: CNN, request: CnnRequest, last: float | None) -> ErrorCurve | None:
    """`last` is the CNN's own error, if that is known; otherwise its ridge function's is taken."""
    parts = _windows(cnn, request)

    def sup_error(ridge: Ridge, formula: Expr) -> float:
        f = target_on(formula, cnn.scaling, request.names)
        fit = cnn.scaling.normalise(ridge).rounded()
        worst = peaks(lambda z: np.abs(fit(z) - f(z)), fit, np.random.default_rng(0), 3)[:1]
        return float(np.abs(fit(worst) - f(worst))[0])

    def error(stage: Sequence[Ridge]) -> float:
        if isinstance(parts, tuple):
            return score(predict(cnn, stage, parts[0].x), parts[0].y)
        return max(map(sup_error, stage, request.f or ()))

    if not (request.f or isinstance(parts, tuple)):
        return None
    sizes, inputs = [max(stage[0].units, 1) for stage in cnn.ridges], cnn.inputs
    errors = [*map(error, cnn.ridges[:-1]), last or error(cnn.ridges[-1])]
    rates = [indices.rate(size, inputs) for size in sizes]
    coefficient = errors[-1] / rates[-1]
    shaped = len(set(sizes)) >= 3 and min(errors) > 0
    return ErrorCurve(
        "validation error" if cnn.held_out else "largest error found",
        sizes,
        errors,
        rates,
        min(coefficient, 1e308),
        finite(coefficient / request.v) if request.v else None,
        indices.slope(sizes, errors) if shaped else None,
        indices.slope(sizes, rates) if shaped else None,
        indices.similarity(sizes, errors, inputs) if shaped else None,
    )
