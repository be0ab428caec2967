"""A CNN as float32 Conv layers: compiled anew in the `delay` layout, which float32 can carry."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnbuild.audit.cnn import CnnAudit, scores
from nnbuild.audit.cnn.error import Residual
from nnbuild.audit.cnn.exactness import above as float_above
from nnbuild.audit.cnn.exactness import run_points
from nnbuild.audit.cnn.output import Output
from nnbuild.box import spread
from nnbuild.cnn.compiler import compile_ridge
from nnbuild.cnn.layouts import count_params
from nnbuild.cnn.model import ConvNet, Convolution
from nnbuild.cnn.ridge import Ridge, Scaling
from nnbuild.digits import above
from nnbuild.errors import InputError, brief
from nnbuild.exporting.candidates import BrokenError, rounded
from nnbuild.exporting.guarantee import SLACK, Guarantee, Lines, NewClock, require_sound, with_slack
from nnbuild.exporting.onnx import INPUT, OUTPUT, Graph
from nnbuild.exporting.sampled import SAFETY
from nnbuild.formats import stamp
from nnbuild.formula.expression import Expr, call, is_constant, number, times, total, variable
from nnbuild.layer import Floats
from nnbuild.proof.exact.formulas import float_at
from nnbuild.source import Source

_MAX_PARAMS = 100_000_000
_UP = 1 + 2.0**-48  # makes up for the rounding of a few sums
_CLOSE = 1e-4
"""With no proved error to keep, how far the file may be from the ridge function, by its size."""


class ConvExport:
    """The rounded CNN, and how far it and its runs are from the source's ridge functions."""

    def __init__(self, source: Source, new_clock: NewClock) -> None:
        source.cnn.require_finite()  # fits it, before the proof's time starts to run
        self._audit = audit = CnnAudit(source, None, new_clock())
        self._report = audit.report()
        require_sound(self._report.claims, source.settings.names)
        self.undecided = [each.id for each in self._report.claims if each.verdict == "undecided"]
        self._ridges = [audit.request.ridge] if audit.request.ridge else audit.cnn.ridges[-1]
        plan = replace(audit.plan, layout="delay")
        if (params := len(self._ridges) * count_params(plan.shapes(), plan.length)) > _MAX_PARAMS:
            raise InputError(
                f"in the delay layout it has {params:,} params, and the limit is {_MAX_PARAMS:,}; "
                "use fewer units, or longer filters (taps)"
            )
        scaling, nets = _in_float32(audit.cnn.scaling), []
        for ridge in self._ridges:
            net = compile_ridge(scaling.normalise(ridge).rounded(), plan)
            assert net is not None  # this layout needs no roots
            nets.append(_rounded(net))
        self.cnn = replace(audit.cnn, scaling=scaling, nets=tuple(nets), dtype="float32")
        clock = new_clock()
        self._outputs = [Output(self.cnn, i, plan, r, clock) for i, r in enumerate(self._ridges)]
        distances = [float_above(each.distance) for each in self._outputs]
        self._distance = max(np.inf if each is None else each for each in distances)
        self._stray = max(map(_stray, self._outputs))
        self._moved = (self._distance + SAFETY * self._stray) * _UP
        self._is_proved = all(each.proved for each in self._outputs)
        # Outside its own box a CNN clips, and its ridge function does not.
        self._is_inside = not audit.cnn.scaling.outside(np.array(audit.box).T).any()
        if not np.isfinite(self._moved):
            raise BrokenError("a run overflows float32")

    def kept(self, tol: Expr | None = None) -> tuple[Guarantee, Lines]:
        """Raises `BrokenError` unless it keeps the source's guarantee, or this tol in its place."""
        audit, error = self._audit, self._report.error
        settings, tol = audit.settings, tol or audit.settings.tol
        asked = Guarantee(settings.names, audit.box, settings.targets or (), tol, settings.side)
        is_open = {"tol", "side"} & {*self.undecided}
        apart = f"the float32 weights are within {above(self._distance, 2)} of the ridge function"
        lines = [("proved" if self._is_proved else "estimated", apart)]
        if asked.targets and error and error.upper is not None and not is_open:
            if not tol:
                slack = max(SLACK * error.upper, _CLOSE * self._size)
                asked = with_slack(asked, error.upper, slack, "the source's proved error")
            self._require_target(asked, error.upper)
            lines += [("proved", "in exact arithmetic they keep the guarantee")]
            said = asked.describe()
        else:
            if asked.targets and error and tol and is_constant(tol):
                if error.lower + self._moved > float_at(tol):
                    raise self._breach(asked, error.lower)
            elif tol and audit.request.data and not asked.targets:
                lines.append(self._validated(float_at(tol)))
            if asked.targets:
                lines.append(("not proved", "its error against the target, as in the source"))
            own = tol if audit.request.ridge and not asked.targets else None
            asked = self._near_ridges(own)
            said = asked.describe("the source's ridge function")
        runs = f"runs in float32, in two orders: rounding adds up to {above(self._stray, 2)}"
        return asked, [("guarantee", said), *lines, ("sampled", runs)]

    @property
    def _size(self) -> float:
        return max(each.size for each in self._outputs)

    def _breach(self, guarantee: Guarantee, error: float = 0.0) -> BrokenError:
        return BrokenError(
            f"in float32 it needs room of {above(self._moved, 2)} for rounding, and that is not proved "
            f"to fit in its guarantee of {brief(guarantee.tol_text)}"
            + " on one side"
            * bool(guarantee.side),
            error + self._moved,
        )

    def _require_target(self, guarantee: Guarantee, error: float) -> None:
        assert guarantee.tol
        tol, side = guarantee.tol, guarantee.side
        # The source and the file are both near the ridge function, which often settles it.
        through = [
            float_above(each.distance) if each.proved else None for each in self._audit.outputs
        ]
        if self._is_proved and self._is_inside and is_constant(tol) and not side:
            most = error + max(np.inf if each is None else each for each in through) + self._moved
            if most * _UP <= float_at(tol):
                return
        for output, target in zip(self._outputs, guarantee.targets):
            residual = Residual(output, target, self._audit.box, asked=True)
            excesses = [
                quantity if side == edge else quantity - tol
                for quantity, edge in ((residual.quantity, "below"), (-residual.quantity, "above"))
            ]
            if residual.not_positive(excesses, SAFETY * self._stray)[0] != "holds":
                raise self._breach(guarantee, error)

    def _near_ridges(self, tol: Expr | None) -> Guarantee:
        audit = self._audit
        box = audit.box if self._is_inside else audit.own_box
        guarantee = Guarantee(audit.settings.names, box, [*map(_formula, self._ridges)], tol)
        if not tol:
            tol = number(Fraction(above(_CLOSE * self._size, 2)))
            guarantee = replace(guarantee, tol=tol, origin=f"a slack of {_CLOSE:g} of its size")
        if self._moved > float_at(tol):
            raise self._breach(guarantee)
        return guarantee

    def _validated(self, tol: float) -> tuple[str, str]:
        scored = scores.scores(self.cnn, self._audit.request)
        score = scored["validation"].cnn if scored else None
        if score is None or score > tol:
            raise BrokenError(f"in float32 it scores {above(score)} on the validation rows", score)
        return "measured", f"{above(score)} on the validation rows, against a tol of {tol:g}"

    def onnx(self, guarantee: Guarantee) -> bytes:
        cnn, scaling, graph = self.cnn, self.cnn.scaling, Graph("float32")
        value = INPUT
        for operation, name, constants in (
            ("Max", "lo", scaling.lo),
            ("Min", "hi", scaling.hi),
            ("Sub", "centre", scaling.centre),
            ("Div", "radius", scaling.radius),
        ):
            value = graph.node(operation, f"after_{name}", value, graph.stored(name, constants))
        shape = graph.stored("shape", [-1, cnn.channels, cnn.length], "int64")
        signals, ends = graph.node("Reshape", "signals", value, shape), []
        for index, net in enumerate(cnn.nets, start=1):
            value = signals
            for depth, (filters, bias) in enumerate(net.layers, start=1):
                tag, taps = f"{index}_{depth}", filters.shape[2]
                # ONNX's Conv is a correlation, and its own bias cannot vary with the position.
                flipped = graph.stored(f"K{tag}", filters[:, :, ::-1])
                window = {"kernel_shape": [taps], "pads": [taps - 1] * 2}
                value = graph.node("Conv", f"c{tag}", value, flipped, **window)
                value = graph.node("Sub", f"z{tag}", value, graph.stored(f"b{tag}", bias))
                value = graph.node("Relu", f"h{tag}", value)
            value = graph.node("Flatten", f"flat{index}", value, axis=1)
            readout = net.readout[None], np.array([net.offset])
            ends.append(graph.affine(f"y{index}", value, index, *readout))
        graph.node("Concat", OUTPUT, *ends, axis=1)
        return graph.serialized(cnn.inputs, cnn.outputs, stamp.write(guarantee.meta, "float32"))


def _in_float32(scaling: Scaling) -> Scaling:
    """The box, widened by a last bit or two so that its ends, centre and radius are all float32."""
    largest = rounded(np.abs(scaling.box).max(axis=1), "float32").astype(np.float32)
    step = 2 * np.spacing(largest).astype(np.float64)
    ends = np.floor(scaling.lo / step) * step, np.ceil(scaling.hi / step) * step
    return Scaling(rounded(np.column_stack(ends), "float32"))


def _rounded(net: ConvNet) -> ConvNet:
    *weights, readout, offset = (rounded(array, "float32") for array in net.arrays)
    return ConvNet(tuple(map(Convolution, weights[::2], weights[1::2])), readout, offset.item())


def _formula(ridge: Ridge) -> Expr:
    def affine(row: Sequence[float]) -> Expr:
        return total([*(times(a, variable(i)) for i, a in enumerate(row[:-1]) if a), row[-1]])

    linear, *units = ridge.rounded().table.tolist()
    kinks = (times(row[-1], call("relu", affine(row[:-1]))) for row in units if row[-1])
    return total([affine(linear[:-1]), *kinks])


def _stray(output: Output) -> float:
    """The farthest that a run is from the exact weights: in our order, and in a runtime's."""
    scaling, widest = output.scaling, max(layer.bias.size for layer in output.net.layers)
    count = min(output.affordable(20_000) // 8, 2_000_000 // (widest * output.plan.taps))
    points = np.vstack([run_points(output), spread(scaling.box.tolist(), count + 1)])
    points = rounded(points, "float32")
    with np.errstate(all="ignore"):
        runs = [output.run(points, "float32"), *_runtime_runs(output, points)]
        exact = output.guess(points)
        return float(np.max([np.abs(run - exact[: len(run)]).max() for run in runs]))


def _runtime_runs(output: Output, points: Floats) -> Iterator[Floats]:
    """The graph's own steps, with each Conv a matrix product: for a batch, and for single points."""
    scaling, net = output.scaling, output.net
    lo, hi, centre, radius = (
        each.astype(np.float32) for each in (scaling.lo, scaling.hi, scaling.centre, scaling.radius)
    )

    def run(x: Floats) -> Floats:
        h = (x.astype(np.float32).clip(lo, hi) - centre) / radius
        h = h.reshape(len(x), output.plan.channels, -1)
        for filters, bias in net.layers:
            taps = filters.shape[2]
            windows = sliding_window_view(np.pad(h, [(0, 0), (0, 0), (taps - 1,) * 2]), taps, 2)
            sums = np.tensordot(windows, filters[:, :, ::-1].astype(np.float32), ([1, 3], [1, 2]))
            h = np.maximum(sums.swapaxes(1, 2) - bias.astype(np.float32), 0)
        return np.asarray(h[:, 0] @ net.readout.astype(np.float32) + np.float32(net.offset))

    yield run(points)
    yield np.concatenate([run(point[None]) for point in points[:8]])
