"""onnxruntime, Marabou and HiGHS on the same weights, on one thread. None if not installed."""

import math
import multiprocessing
import warnings
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import product
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from onnx import helper, numpy_helper

import nnbuild
from benchmarks.ours import in_batches
from benchmarks.table import Timing
from benchmarks.timing import best, timed
from nnbuild import Network, Report

LIMIT = 60
"""The seconds that a solver has for all the ranges of one network."""


def to_onnx(network: Network, dtype: str = "float64", batch: int | str = "batch") -> bytes:
    """Dense Gemm and Relu nodes, in the dialect that all the peers read."""
    nodes, tensors, value = [], [], "x"
    for k, layer in enumerate(network.layers):
        if k:
            nodes.append(helper.make_node("Relu", [value], [value := f"h{k}"], f"relu{k}"))
        for name, array in ((f"W{k}", layer.dense()), (f"b{k}", layer.bias)):
            tensors.append(numpy_helper.from_array(array.astype(dtype), name))
        operands, value = [value, f"W{k}", f"b{k}"], f"z{k}"
        nodes.append(
            helper.make_node("Gemm", operands, [value], f"gemm{k}", alpha=1.0, beta=1.0, transB=1)
        )
    kind = tensors[0].data_type
    inputs = [helper.make_tensor_value_info("x", kind, [batch, network.inputs])]
    outputs = [helper.make_tensor_value_info(value, kind, [batch, network.outputs])]
    graph = helper.make_graph(nodes, "network", inputs, outputs, tensors)
    model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
    return model.SerializeToString()


def onnxruntime(
    network: Network,
    points: np.ndarray,
    sizes: Sequence[int],
    count: int | None = None,
    *,
    model: bytes | None = None,
) -> Timing | None:
    """Run the points in the batch size that suits it best. The time is scaled to `count` points.

    It runs the network's plain layers, unless the `model` that it was read from is given.
    """
    if not find_spec("onnxruntime"):
        return None
    from onnxruntime import InferenceSession, SessionOptions

    options = SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    dtype = points.dtype.name
    session = InferenceSession(model or to_onnx(network, dtype), options, ["CPUExecutionProvider"])
    names, given = [session.get_outputs()[0].name], session.get_inputs()[0].name
    runs = [in_batches(lambda x: session.run(names, {given: x})[0], points, size) for size in sizes]
    seconds, outputs = min(runs, key=lambda run: run[0])
    ours = network(points, dtype=dtype)
    apart = np.abs(outputs - ours).max()
    agree = apart <= np.sqrt(np.finfo(dtype).eps) * np.abs(ours).max()
    fault = "" if agree else f"differs from nnbuild by up to {apart:.2g}"
    return Timing(seconds * (count or len(points)) / len(points), fault=fault)


Solver = Callable[[Network, list[list[float]], int, int, float, float, float], tuple[float, str]]
"""Bound `sign * output` from above, to within `slack` of a value that it is known to attain.

Takes the network, box, output, sign, that value, slack and a time limit. Returns the seconds
spent solving (not building the query), and how the answer disagrees with ours, if it does.
"""


def _marabou(network, box, output, sign, attained, slack, limit):
    with warnings.catch_warnings(action="ignore"):  # that TensorFlow is missing
        from maraboupy import Marabou, MarabouCore

    with TemporaryDirectory() as folder:
        path = Path(folder, "network.onnx")
        path.write_bytes(to_onnx(network, batch=1))
        model = Marabou.read_onnx(str(path))
    for variable, (lo, hi) in zip(model.inputVars[0].flat, box):
        model.setLowerBound(variable, lo)
        model.setUpperBound(variable, hi)
    beyond = model.setLowerBound if sign > 0 else model.setUpperBound
    beyond(model.outputVars[0].flat[output], sign * (attained + slack))
    options = Marabou.createOptions(numWorkers=1, timeoutInSeconds=math.ceil(limit), verbosity=0)
    seconds, (answer, _, _) = timed(MarabouCore.solve, model.getInputQuery(), options, "")
    if answer == "TIMEOUT":
        return max(seconds, limit), ""
    return seconds, "" if answer == "unsat" else f"answered {answer} beyond the proved range"


def _highs(network, box, output, sign, attained, slack, limit):
    from highspy import Highs

    model = Highs()
    options = {"output_flag": False, "threads": 1, "mip_rel_gap": 0.0, "mip_abs_gap": slack}
    for name, value in (options | {"time_limit": float(limit)}).items():
        model.setOptionValue(name, value)

    def relu(z, lo, hi):
        h = model.addVariable(max(lo, 0), max(hi, 0))
        if lo >= 0:
            model.addConstr(h == z)
        elif hi > 0:
            on = model.addBinary()
            model.addConstrs([h >= z, h <= z - lo * (1 - on), h <= hi * on])
        return h

    values = [model.addVariable(lo, hi) for lo, hi in box]
    for layer, bounds in zip(network.layers, _linear_bounds(network, np.array(box))):
        sums = [
            model.qsum(w * value for w, value in zip(row, values) if abs(w) > 1e-9) + bias
            for row, bias in zip(layer.dense().tolist(), layer.bias.tolist())
        ]  # HiGHS refuses smaller coefficients
        if layer is not network.layers[-1]:
            values = [relu(z, lo, hi) for z, (lo, hi) in zip(sums, bounds.tolist())]
    model.setObjective(-sign * sums[output])
    seconds, _ = timed(model.run)
    found, bound = -model.getInfo().objective_function_value, -model.getInfo().mip_dual_bound
    if seconds >= limit or (found <= attained + slack and bound >= attained - 1e-6):
        return seconds, ""
    return seconds, f"put an end at {sign * found:.7g}, not near {sign * attained:.7g}"


def _linear_bounds(network: Network, box: np.ndarray) -> list[np.ndarray]:
    """Each layer's [lo, hi] before its ReLU: the tighter of intervals and zonotopes, for big-M."""
    (lo, hi), bounds = box.T, []
    centre, spread = (lo + hi) / 2, np.diag((hi - lo) / 2)
    for layer in network.layers:
        weights = layer.dense()
        middle, radius = weights @ (lo + hi) / 2 + layer.bias, abs(weights) @ (hi - lo) / 2
        centre, spread = weights @ centre + layer.bias, weights @ spread
        lo = np.maximum(middle - radius, centre - abs(spread).sum(axis=1))
        hi = np.minimum(middle + radius, centre + abs(spread).sum(axis=1))
        bounds.append(np.column_stack([lo, hi]))
        below, lo, hi = np.maximum(-lo, 0), np.maximum(lo, 0), np.maximum(hi, 0)
        slope = hi / np.maximum(hi + below, 1e-300)
        lift = slope * below / 2
        centre, spread = slope * centre + lift, np.hstack([slope[:, None] * spread, np.diag(lift)])
    return bounds


def _solve_ranges(solver: Solver, path: Path, report: Report, gap: float, pipe: Connection) -> None:
    network = nnbuild.load(path)
    ends = list(product(range(network.outputs), (1, -1)))

    def trial() -> tuple[float, Timing]:
        total, fault = 0.0, ""
        for done, (output, sign) in enumerate(ends):
            lo, hi = report.reached[output]
            # The whole gap at each end, where nnbuild must share it between the two.
            end, slack = hi if sign > 0 else -lo, (hi - lo) * gap / (1 - gap)
            seconds, wrong = solver(network, report.domain, output, sign, end, slack, LIMIT - total)
            total, fault = total + seconds, fault or wrong
            if total >= LIMIT:
                return total, Timing(total, unfinished=f"{done} of {len(ends)} ends", fault=fault)
        return total, Timing(total, fault=fault)

    pipe.send(best(trial, least=1)[1])


def ranges(name: str, path: Path, report: Report, gap: float) -> Timing | None:
    """Have "Marabou" or "HiGHS" prove the ranges of a report, in a process that may crash or hang."""
    package, solver = {"Marabou": ("maraboupy", _marabou), "HiGHS": ("highspy", _highs)}[name]
    if not find_spec(package):
        return None
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_solve_ranges, args=(solver, path, report, gap, sender))
    process.start()
    sender.close()
    seconds, answered = timed(receiver.poll, LIMIT + 30)
    try:
        return receiver.recv() if answered else Timing(LIMIT, unfinished="hung")
    except EOFError:
        return Timing(seconds, unfinished="crashed")
    finally:
        process.kill()
        process.join()
