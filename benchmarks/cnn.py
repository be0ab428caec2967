"""CPU time of `nnbuild.build`, run once, and the error that it reaches. Compiled errors are relative,
at 32 uniform points and 32 corners. A fit's error is the largest that a search finds. MLPRegressor
has 64 units and 1,000 L-BFGS iterations, on its own 8,192 uniform points or on all of our samples.
The recording's score is the RMS on the test rows, as the median of five seeds.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from time import process_time

import numpy as np

import nnbuild
from benchmarks.table import Row, Timing
from nnbuild.cnn.core.ridge import Ridge
from nnbuild.cnn.core.search import peaks, target_on
from nnbuild.cnn.fitting.fit import fit_formula
from nnbuild.spec.opening import open_source

IMU = Path(__file__).parents[2] / "shared" / "data" / "imu" / "imu.csv"
_P = np.arange(16)
_COSINES = " + ".join(
    "cos(" + " + ".join(f"{weight}*x{p + 1}" for p, weight in enumerate(row)) + ")"
    for row in (np.full(16, 0.25), 0.5 * (-1.0) ** _P, 0.5 * np.cos(_P))
)
TARGETS = (
    ("exp(-2 sum(x^2))", 1, 2, "exp(-2*sum(x^2))", 0.007),
    ("exp(-sum(x^2))", 2, 2, "exp(-sum(x^2))", 0.05),
    ("exp(-sum(x^2)/2)", 2, 4, "exp(-sum(x^2)/2)", 0.16),
    ("three cosines", 2, 8, _COSINES, 0.16),
)


@dataclass(frozen=True)
class Scored(Timing):
    error: float = 0.0

    def __str__(self) -> str:
        return f"{self.error:.3g}; {super().__str__()}"


def scored(seconds: float, error: float, allowed: float = np.inf) -> Scored:
    return Scored(seconds, unfinished="too large" if error > allowed else "", error=error)


def cpu_time(call, *args):
    start = process_time()
    result = call(*args)
    return process_time() - start, result


def rows(scratch: Path) -> Iterator[Row]:
    nnbuild.build("cnn: {f: x^2, units: 2}")([0.0])  # to warm up
    yield compiled("depthwise", 1, 8, 249, 1e-10, seconds=2)
    yield compiled("depthwise", 1, 8, 1023, 1e-9, seconds=20)
    for layout in ("single", "concat", "depthwise", "delay"):
        yield compiled(layout, 6, 16, 31, 1e-9, seconds=20)
    for target in TARGETS:
        yield fitted(*target)
    for units in (32, 128):
        yield trajectory(units)


def compiled(layout, channels, length, units, allowed, seconds) -> Row:
    random, inputs = np.random.default_rng(0), channels * length
    a0, a = random.normal(size=inputs), random.normal(size=(units, inputs))
    t, c = random.uniform(-0.5, 0.5, units), random.normal(size=units)
    spec = {"channels": channels, "ridge": {"a0": a0, "a": a, "t": t, "c": c}, "layout": layout}
    took, cnn = cpu_time(nnbuild.build, {"cnn": spec})
    x = random.uniform(-1, 1, (64, inputs))
    x[32:] = np.sign(x[32:])
    y = x @ a0 + np.maximum(x @ a.T - t, 0) @ c
    error = np.abs(cnn(x)[:, 0] - y).max() / np.abs(y).max()
    work = f"compile {layout}, d = {channels}, J = {cnn.depth - 1:,}, to {allowed:g}"
    return Row(work, scored(took, error, allowed), seconds=seconds)


def fitted(name, channels, length, f, allowed) -> Row:
    source = open_source({"cnn": {"channels": channels, "length": length, "f": f, "units": 64}})
    took, cnn = cpu_time(lambda: source.model)
    ours = scored(took, nnbuild.check(cnn).error.lower, allowed)
    peers = dict.fromkeys(("MLP, own samples", "MLP, our samples"))
    if find_spec("sklearn"):
        request = source.tree.request
        target = target_on(request.f[0], cnn.scaling, request.names)
        (learner,) = fit_formula(request, cnn.scaling, lambda *_: None).learners
        own = np.random.default_rng(0).uniform(-1, 1, (8192, cnn.inputs))
        peers = {key: mlp(target, x) for key, x in zip(peers, (own, learner.samples.x))}
    return Row(f"fit {name}, D = {cnn.inputs}, to {allowed:g}", ours, peers, seconds=30)


def mlp(target, x) -> Scored:
    from sklearn.neural_network import MLPRegressor

    y = target(x)
    model = MLPRegressor(hidden_layer_sizes=(64,), solver="lbfgs", max_iter=1000, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        took, _ = cpu_time(model.fit, x, (y - y.mean()) / y.std())
    kinks = np.column_stack([model.coefs_[0].T, model.intercepts_[0]])
    ridge = Ridge.of(np.append(0 * x[0], model.intercepts_[1]), kinks, model.coefs_[1][:, 0])
    ridge = ridge.times(y.std(), y.mean())
    worst = peaks(lambda z: np.abs(ridge(z) - target(z)), ridge, np.random.default_rng(0), 6)
    return scored(took, np.abs(ridge(worst) - target(worst)).max())


def trajectory(units: int) -> Row:
    work = f"predict the BROAD recording, {units} units, to 0.056 m"
    if not IMU.exists():
        return Row(work, None, note="the recording is absent; docs/cnn.md says where it is from")
    columns = {"inputs": ["ax", "ay", "az", "gx", "gy", "gz"], "outputs": ["px", "py", "pz"]}
    data = {"csv": str(IMU), **columns, "horizon": 8, "difference": True, "split": [4500, 5400]}
    spec = {"data": data, "length": 8, "units": units, "taps": 5}
    times, cnns = zip(*(cpu_time(nnbuild.build, {"cnn": {**spec, "seed": s}}) for s in range(5)))
    validation, test = zip(*(nnbuild.check(cnn).cnn.scores.values() for cnn in cnns))
    note = "; ".join(
        f"{name} in mm: {', '.join(f'{1000 * each.cnn:.1f}' for each in part)} by seed, "
        f"linear {1000 * part[0].linear:.1f}, persistence {1000 * part[0].persistence:.1f}"
        for name, part in (("validation", validation), ("test", test))
    )
    ours = scored(median(times), median(each.cnn for each in test), 0.056)
    return Row(work, ours, seconds=120, note=note)
