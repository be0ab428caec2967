"""CPU time for HiGHS to solve a problem to a tenth of the network's tol, or to 1e-5 if it has none.
Each is run once, for at most 20 s by the clock. The peer is the same network as ONNX in OMLT's
big-M form, and both reach HiGHS as LP files. Writing them is not timed. The export was tuned on
the problems marked *, and not on the others.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import nnbuild
from benchmarks.cnn import cpu_time
from benchmarks.table import Row, Timing, duration
from benchmarks.training import GAUSS4
from nnbuild import Network
from nnbuild.core.layer import Layer

LIMIT = 20.0


def least_output(model: Any, inputs: list, outputs: list) -> Any:
    return outputs[0]


def cheapest_product(model: Any, inputs: list, outputs: list) -> Any:
    model.addConstr(outputs[0] >= 3)
    return inputs[0] + 2 * inputs[1]


def least_on_a_plane(model: Any, inputs: list, outputs: list) -> Any:
    model.addConstr(sum(inputs) == 0.7)
    return outputs[0]


def dispatch(model: Any, inputs: list, outputs: list) -> Any:
    """Plants of different prices share a load."""
    model.addConstr(sum(inputs) == 2.3 * len(inputs))
    return sum((1 + plant / 10) * cost for plant, cost in enumerate(outputs))


@dataclass(frozen=True)
class Problem:
    name: str
    domain: list[list[float]]
    pose: Callable[[Any, list, list], Any] = least_output
    """Adds constraints on all the copies' inputs and outputs, and returns the objective."""
    f: str = ""
    tol: float = 1e-4
    copies: int = 1
    least_depth: int = 2


_WAVES = Problem("two sines*", [[2.7, 7.5]], f="sin(x) + sin(10*x/3)")
_CAMEL = Problem("camel*", [[-2, 2], [-1, 1]], f="(4-2.1*x^2+x^4/3)*x^2 + x*y + (4*y^2-4)*y^2")
_PRODUCT = Problem("x + 2y with xy ≥ 3*", [[0, 4]] * 2, cheapest_product, "x*y", 1e-3)
SURROGATES = (
    _WAVES,
    replace(_WAVES, tol=1e-6),
    replace(_CAMEL, tol=1e-2),
    _CAMEL,
    _PRODUCT,
    replace(_PRODUCT, tol=1e-6),
    Problem("six plants", [[0, 5]], dispatch, "x + x^2/10 + abs(sin(2*x))", 1e-3, copies=6),
    Problem("McCormick", [[-1.5, 4], [-3, 4]], f="sin(x+y) + (x-y)^2 - 1.5*x + 2.5*y", tol=1e-3),
    Problem("Himmelblau", [[-4, 4]] * 2, f="(x^2+y-11)^2 + (x+y^2-7)^2", tol=0.1, least_depth=3),
    Problem("sin(xy) + xz", [[-2, 2]] * 3, least_on_a_plane, "sin(x*y) + x*z", 1e-3, least_depth=3),
)


def random_network(widths: list[int], seed: int) -> Network:
    rng = np.random.default_rng(seed)
    return Network(
        tuple(
            Layer.from_dense(rng.normal(0, (2 / n) ** 0.5, (m, n)), rng.normal(0, 0.3, m))
            for n, m in pairwise(widths)
        )
    )


def rows(scratch: Path) -> Iterator[Row]:
    if not find_spec("highspy"):
        yield Row("every problem", None, note="highspy is not installed")
        return
    for problem in SURROGATES:
        asked = {"f": problem.f, "domain": problem.domain, "tol": problem.tol, "side": "below"}
        sparing = [("minimize", cost) for cost in ("neurons", "nonzeros")]
        for key, value in [("max_depth", problem.least_depth), *sparing]:
            network = nnbuild.build({"approx": {**asked, key: value}})
            work = f"{problem.name}, {problem.tol:.0e}, {key}: {value}".replace("e-0", "e-")
            yield compared(work, problem, network, scratch)
    dense = {"trained 4-24-24-1*": nnbuild.load(GAUSS4)}
    for seed, widths in enumerate(([2, 24, 24, 1], [4, 12, 12, 12, 1], [8, 16, 16, 1]), start=10):
        dense[f"random {'-'.join(map(str, widths))}"] = random_network(widths, seed)
    for name, network in dense.items():
        problem = Problem(name, [[-1, 1]] * network.inputs, least_on_a_plane)
        yield compared(name, problem, network.described({"domain": problem.domain}), scratch)


def compared(work: str, problem: Problem, network: Network, scratch: Path) -> Row:
    seconds, exported = cpu_time(nnbuild.export, network, path := scratch / "ours.lp")
    ours, found = solved(problem, network, path, ("in_", "out_"))
    peer = None
    if find_spec("omlt"):
        path = through_omlt(network, scratch)
        peer, theirs = solved(problem, network, path, ("net_inputs", "net_outputs"))
        if not ours.unfinished and theirs < found - problem.tol / 5:
            ours = replace(ours, fault=f"stopped at {found:.7g}, and OMLT reached {theirs:.7g}")
        if not peer.unfinished and found < theirs - problem.tol / 5:
            peer = replace(peer, fault=f"stopped at {theirs:.7g}, and nnbuild reached {found:.7g}")
    size = dict(exported.findings)["size"]
    note = f"{network.neurons:,} neurons; {size}, exported in {duration(seconds)}"
    return Row(work, ours, {"OMLT": peer}, speedup=2, note=note)


def through_omlt(network: Network, scratch: Path) -> Path:
    import pyomo.environ as pyomo
    from omlt import OmltBlock
    from omlt.io import load_onnx_neural_network_with_bounds
    from omlt.neuralnet import ReluBigMFormulation

    logging.getLogger("pyomo").setLevel(logging.ERROR)  # it warns of starting values, on stdout
    nnbuild.export(network, onnx := scratch / "peer.onnx", dtype="float64")
    model = pyomo.ConcreteModel()
    model.net = OmltBlock()
    model.net.build_formulation(ReluBigMFormulation(load_onnx_neural_network_with_bounds(onnx)))
    model.nothing = pyomo.Objective(expr=0)
    model.write(str(path := scratch / "peer.lp"), io_options={"symbolic_solver_labels": True})
    return path


def add_copy(model: Any, path: Path) -> dict[str, Any]:
    part = type(model)()
    part.silent()
    part.readModel(str(path))
    part.ensureRowwise()
    lp, first = part.getLp(), model.getNumCol()
    added = list(map(model.addVariable, lp.col_lower_, lp.col_upper_))
    for variable, kind in zip(added, lp.integrality_):
        model.changeColIntegrality(variable.index, kind)
    matrix = lp.a_matrix_
    terms = len(matrix.value_), matrix.start_, np.add(matrix.index_, first), matrix.value_
    model.addRows(lp.num_row_, lp.row_lower_, lp.row_upper_, *terms)
    return dict(zip(lp.col_names_, added))


def solved(
    problem: Problem, network: Network, path: Path, prefixes: tuple[str, str]
) -> tuple[Timing, float]:
    """With the best value found. The solver's outputs are checked against the network's."""
    from highspy import Highs

    model = Highs()
    options = {"output_flag": False, "threads": 1, "time_limit": LIMIT, "mip_rel_gap": 0.0}
    for name, value in (options | {"mip_abs_gap": problem.tol / 10}).items():
        model.setOptionValue(name, value)
    copies = [add_copy(model, path) for _ in range(problem.copies)]
    inputs, outputs = (
        [copy[name] for copy in copies for name in copy if name.startswith(prefix)]
        for prefix in prefixes
    )
    model.setObjective(problem.pose(model, inputs, outputs))
    seconds, _ = cpu_time(model.run)
    found, status = model.getObjectiveValue(), model.modelStatusToString(model.getModelStatus())
    if status == "Time limit reached":
        return Timing(seconds, unfinished="unsolved"), found
    if status != "Optimal":
        return Timing(seconds, fault=f"ended as '{status}'"), np.inf
    true = network(model.vals(inputs).reshape(problem.copies, -1), dtype="float64")
    off = np.abs(true.ravel() - model.vals(outputs)).max()
    return Timing(seconds, fault=f"was {off:.2g} off the network" * int(off > 1e-5)), found
