"""LP files are read back with no code of the product's, and solved in exact fractions."""

import re
import shlex
from collections import defaultdict
from fractions import Fraction
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

import nnbuild
from nnbuild.core.errors import InputError
from tests.cli.test_docs import ROOT, blocks
from tests.support import generators, oracle


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def number(text):
    return Fraction(float(text))


def terms(text):
    found = re.findall(r"([+-]) (\S+) (\w+)", text)
    assert len({name for *_, name in found}) == len(found) == len(text.split()) / 3
    return {name: number(sign + size) for sign, size, name in found}


class Model:
    def __init__(self, source, **options):
        exported = nnbuild.export(source, "model.lp", **options)
        self.said = "\n".join([str(exported), *exported.warnings])
        self.text = Path("model.lp").read_text(encoding="ascii")
        self.comment = " ".join(" ".join(re.findall(r"(?m)^\\(.*)", self.text)).split())
        self.distance = Fraction(re.search(r"outputs within (\S+)", self.comment)[1])
        self.margin = float(re.search(r"margin: .*? up to (\S+) more", self.comment)[1])
        cost, rows, bounds, binaries = re.search(
            r"\nMinimize\n cost:(.*)Subject To\n(.*)Bounds\n(.*?)(?:Binaries\n(.*))?End\n\Z",
            self.text,
            re.DOTALL,
        ).groups("")
        self.inputs = [name for name in terms(cost) if name.startswith("in_")]
        self.outputs = [name for name in terms(cost) if name.startswith("out_")]
        self.binaries = binaries.split()
        self.rows = [
            (terms(left), relation, number(right))
            for left, relation, right in re.findall(r"row\d+:([^<=]*)(<?=) (\S+)", rows)
        ]
        self.bounds = dict.fromkeys(self.binaries, (0, 1))
        self.bounds |= dict.fromkeys(re.findall(r"(\w+) free", bounds), (-np.inf, np.inf))
        for lo, name, hi in re.findall(r"(\S+) <= (\w+) <= (\S+)", bounds):
            self.bounds[name] = number(lo), number(hi)
        # A signal's variables share a prefix, and a row belongs to the last signal that it names.
        self._stages, order = defaultdict(list), dict.fromkeys(self.inputs, -1)
        for row in self.rows:
            stages = [name if name in self.outputs else name.split("_")[0] for name in row[0]]
            stages = [stage for stage in stages if stage != "in"]
            for stage in stages:
                order.setdefault(stage, len(order))
            self._stages[max(stages, key=order.get)].append(row)

    def feasible_outputs(self, point):
        """By trying every value of each signal's binaries in turn."""
        states = [dict(zip(self.inputs, map(Fraction, point)))]
        for rows in self._stages.values():
            states = [state | new for state in states for new in self._solutions(rows, state)]
        return [[state[name] for name in self.outputs] for state in states]

    def _solutions(self, rows, known):
        names = {name for row, *_ in rows for name in row if name not in known}
        binaries, found = sorted(names & {*self.binaries}), []
        rows = [substituted(row, known) for row in rows]
        for bits in product((0, 1), repeat=len(binaries)):
            values = dict(zip(binaries, bits))
            for row, relation, room in [substituted(row, values) for row in rows]:
                if relation == "<=" and room == 0:
                    assert all(row[name] > 0 == self.bounds[name][0] for name in row)
                    values |= dict.fromkeys(row, 0)
            equations = [substituted(row, values) for row in rows if row[1] == "="]
            for solution in vertices(equations):
                assert (values | solution).keys() == names
                if self._meets(rows, values | solution):
                    shares = {name: (values | solution)[name] for name in names - {*binaries}}
                    found += [shares] * (shares not in found)
        return found

    def _meets(self, rows, values):
        rests = [substituted(row, values)[1:] for row in rows]
        return all(rest == 0 if kind == "=" else rest >= 0 for kind, rest in rests) and all(
            self.bounds[name][0] <= value <= self.bounds[name][1] for name, value in values.items()
        )

    def least(self, cost, **bounds):
        names = list(self.bounds)
        matrix = [[float(row.get(name, 0)) for name in names] for row, *_ in self.rows]
        high = [float(side) for *_, side in self.rows]
        low = np.where([relation == "=" for _, relation, _ in self.rows], high, -np.inf)
        return milp(
            [cost.get(name, 0) for name in names],
            constraints=LinearConstraint(matrix, low, high),
            integrality=[name in self.binaries for name in names],
            bounds=Bounds(*np.array([*(self.bounds | bounds).values()], float).T),
            options={"mip_rel_gap": 0},
        ).fun

    def sloppiest(self, point, sign, slip):
        """The farthest that the first output can go at a point, with all of that tolerance used."""
        names, count = list(self.bounds), len(self.binaries)
        bounds = self.bounds | {name: (x, x) for name, x in zip(self.inputs, point)}
        ends = np.array([*bounds.values(), *[(0, 0)] * count], float) + np.array([-slip, slip])
        ends[:count] = 0, 1  # each binary is a whole number, plus a variable of its own
        matrix = [[float(row.get(n, 0)) for n in names + self.binaries] for row, *_ in self.rows]
        high = np.array([float(side) for *_, side in self.rows])
        low = np.where([relation == "=" for _, relation, _ in self.rows], high, -np.inf)
        found = milp(
            [-sign * (name == "out_1") for name in names + self.binaries],
            constraints=LinearConstraint(matrix, low - slip, high + slip),
            integrality=np.arange(len(ends)) < count,
            bounds=Bounds(*ends.T),
            options={"presolve": False},  # in SciPy 1.14 it calls such thin models infeasible
        ).x
        return found[names.index("out_1")]


def substituted(row, values):
    weights, relation, side = row
    side -= sum(weight * values[name] for name, weight in weights.items() if values.get(name))
    return {name: w for name, w in weights.items() if name not in values}, relation, side


def vertices(equations):
    """Their solution; or, if two corners are too close for them to tell apart, each of those."""
    try:
        return [solved(equations)]
    except KeyError:
        names = {name for row, *_ in equations for name in row}
        return [solved([*equations, ({name: Fraction(1)}, "=", 0)]) for name in names]


def solved(equations):
    """By elimination. An unknown that they leave open raises KeyError."""
    if not (equations := [each for each in equations if each[0]]):
        return {}
    (row, _, side), *others = equations
    pivot, rest = next(iter(row)), []
    for other, relation, its_side in others:
        times = other.get(pivot, 0) / row[pivot]
        left = {name: other.get(name, 0) - times * row.get(name, 0) for name in row | other}
        rest.append(({name: w for name, w in left.items() if w}, relation, its_side - times * side))
    values = solved(rest)
    known = sum(row[name] * values[name] for name in row if name != pivot)
    return values | {pivot: (side - known) / row[pivot]}


def assert_true_model(model, layers, box, rng):
    exact = oracle.Exact(layers)
    points = [*product(*box), *(generators.inside(rng, box) for _ in range(3))]
    if len(box) <= 2 and sum(len(bias) for _, bias in layers) < 30:
        corners = [corner for region in exact.regions(box) for corner, _ in region]
        points += [corners[i] for i in rng.integers(len(corners), size=4)]
    for point in points:
        feasible = model.feasible_outputs(point)
        assert feasible, point
        for outputs in feasible:
            assert all(abs(a - b) <= model.distance for a, b in zip(outputs, exact(point))), point
    assert all(1e-9 < abs(weight) < 1e15 for row, *_ in model.rows for weight in row.values())
    assert max(map(len, model.text.splitlines())) < 510


def dense_layers(network):
    return [(layer.dense(), layer.bias) for layer in network.layers]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("family", [generators.dense, generators.sparse, generators.folds])
def test_each_point_is_feasible_with_the_networks_outputs_and_no_others(family, seed):
    rng = np.random.default_rng(seed)
    for _ in range(10):
        layers, box = family(rng, 1 + seed % 2)
        try:
            return assert_true_model(
                Model(generators.network(layers), domain=box), layers, box, rng
            )
        except InputError as refusal:  # many are drawn at wild scales
            assert "which solvers refuse" in str(refusal)
    pytest.fail("every network was refused")


@pytest.mark.parametrize(
    "spec",
    [
        "approx: {f: exp(x), tol: 1e-9, side: above}",
        "approx: {f: sin(3*x), domain: [0.1, 2.3], tol: 3e-3, max_depth: 2, dtype: float32}",
        "approx: {f: [x*y, sin(x*y)], domain: [[-0.3, 1], [0, 2]], tol: 1e-2, side: below}",
        "xpn: {n: 2, q: 4, eps: 0.5}",
    ],
)
def test_a_built_network_is_modelled_to_its_last_bits(spec):
    model, network = Model(spec), nnbuild.build(spec)
    box = [model.bounds[name] for name in model.inputs]
    assert_true_model(model, dense_layers(network), box, np.random.default_rng(0))
    assert model.distance < 1e-13
    assert re.search("guarantee: within .* which keep the guarantee .* tolerances", model.comment)


def test_bounds_found_by_search_cut_nothing_off():
    rng, box = np.random.default_rng(0), [[-1.0, 1.0]] * 4
    layers = [
        (rng.normal(size=(m, n)), rng.normal(size=m)) for n, m in pairwise([4, 12, 12, 12, 2])
    ]
    assert_true_model(Model(generators.network(layers), domain=box), layers, box, rng)


def test_nothing_is_rounded_where_nothing_need_be():
    model = Model("phi_k: {k: 12}", side="above")
    assert (model.distance, len(model.binaries)) == (0, 12)


def test_a_rounding_that_could_break_the_side_is_refused():
    layers = [(np.array([[0.1]]), np.zeros(1)), (np.array([[0.7]]), np.zeros(1))]
    asked = {"domain": [0, 1], "target": "0.08*x", "tol": 0.1, "side": "below"}
    with pytest.raises(InputError, match="its side"):
        nnbuild.export(generators.network(layers), "model.lp", **asked)


@pytest.mark.parametrize(
    ("weights", "bias", "after", "binaries"),
    [
        ([[1, 2], [1, -1]], [5, -5], [1, 1], 0),  # always on, and always off
        ([[1, 2], [1, 2], [-3, -6]], [1, 1, -3], [1, 1, 1], 1),  # a twin and a mirror
        ([[1, 2], [-1, -2]], [1, -1], [1, -1], 0),  # a kink that cancels
        ([[k, 2 * k] for k in range(1, 8)], [1] * 7, [1] * 7, 3),  # eight pieces of one line
        ([[1, 2], [2, 1]], [0, 0], [1e-20, 1e-20], 2),  # and an output that is all but 0
    ],
)
def test_binaries_are_spent_only_on_choices(weights, bias, after, binaries):
    layers = [(np.array(weights, float), np.array(bias, float)), (np.array([after]), np.zeros(1))]
    model = Model(generators.network(layers), domain=[-1, 1])
    assert len(model.binaries) == binaries
    assert_true_model(model, layers, [[-1, 1]] * 2, np.random.default_rng(0))


@pytest.mark.parametrize("option", ["max_depth: 2", "minimize: neurons"])
def test_a_solver_brackets_the_true_optimum(option):
    spec = "approx: {{f: x*y, domain: [[0, 4], [0, 4]], tol: 1e-2, side: {}, {}}}"
    outer, inner = (
        Model(spec.format(side, option)).least({"in_x": 1, "in_y": 2}, out_1=(3, np.inf))
        for side in ("above", "below")
    )
    assert inner - 2e-2 < outer <= 24**0.5 <= inner


INVERSE = "approx: {f: 1/x, domain: [0.01, 100], tol: 1e-3, side: below%s}"


def random_dense():
    rng = np.random.default_rng(1)
    layers = [(rng.normal(size=(m, n)), rng.normal(size=m)) for n, m in pairwise([2, 4, 4, 4, 1])]
    return generators.network(layers).described({"domain": [[-1, 1]] * 2})


def built(source):
    return source() if callable(source) else nnbuild.build(source)


@pytest.mark.parametrize("magnified", [True, False])
@pytest.mark.parametrize(
    "source",
    [
        "aff: {w: [[1000]], b: [0]}\ndomain: [0, 1]",
        "act: {d: 1}\ndomain: [-50, 1]",
        "phi_k: {k: 5}",
        "approx: {f: 1/x, domain: [0.1, 10], tol: 0.05, max_depth: 2}",
        "approx: {f: sin(x), domain: [0, 6], tol: 0.02, max_depth: 2}",
        "approx: {f: x*y, domain: [0, 4], tol: 0.1, minimize: neurons}",
        random_dense,
    ],
)
def test_the_margin_covers_the_worst_use_of_a_tolerance_and_not_vastly_more(
    source, magnified, monkeypatch
):
    if not magnified:  # as in a file with large numbers, where rows slip as much as binaries
        monkeypatch.setattr("nnbuild.files.milp.model._LARGEST_WHOLE", 1.0)
    network, slip = built(source), 3e-4  # so coarse that the solver's own does not count
    model = Model(network)
    lo, hi = np.array([model.bounds[name] for name in model.inputs], float).T
    points = lo + (hi - lo) * np.array([[0], [1e-3], [0.6], [1]])
    worst = max(
        sign * (model.sloppiest(point, sign, slip) - value)
        for point, value in zip(points, network(points)[:, 0])
        for sign in (1, -1)
    )
    assert worst <= model.margin * slip / 1e-6 <= 100 * worst


@pytest.mark.parametrize(
    "source",
    [
        INVERSE % "",
        INVERSE % ", max_depth: 2",
        "approx: {f: log(x), domain: [1e-3, 1e5], tol: 1e-2, max_depth: 2}",
        "approx: {f: exp(x), domain: [0, 10], tol: 1e-2}",
        "xpn: {n: 3, q: 3, eps: 0.1}",
        random_dense,
    ],
)
def test_highs_stays_within_the_margin(source):
    highspy, network = pytest.importorskip("highspy"), built(source)
    model = Model(network)
    lo, hi = np.array([model.bounds[name] for name in model.inputs], float).T
    for share, sign in product([9e-9, 4e-7, 3e-5, 0.37], [1, -1]):
        solver, point = highspy.Highs(), lo + (hi - lo) * share
        solver.silent()
        solver.readModel("model.lp")
        for column, x in enumerate(point):
            solver.changeColBounds(column, x, x)
        solver.minimize(sign * (output := solver.getVariables()[len(point)]))
        assert solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
        assert abs(solver.val(output) - network(point[None])[0, 0]) <= model.margin


def test_a_steep_end_is_warned_of_and_a_solver_keeps_the_side_there():
    model, x = Model(INVERSE % ""), 0.0100009
    assert model.margin > 8.5e-3
    assert "large against a tol of 1e-3" in model.said and "large against" in model.comment
    assert 1 / x - 1e-3 <= -model.least({"out_1": -1}, in_x=(x, x)) <= 1 / x


def test_only_a_margin_that_is_large_against_the_least_tol_is_warned_of():
    spec = "approx: {f: x*y, domain: [0, 4], tol: 1e-3, max_depth: 2}"
    assert "large against" not in Model(spec).said
    said = Model("phi_k: {k: 10}", tol="1e-6 + x").said
    left = re.search(r"a tol of 1e-6\. Set .* to 1e-7 .* leaves a margin of (\S+),", said)[1]
    assert float(left) <= 5e-7


def test_numbers_that_are_already_large_are_not_magnified():
    model = Model("act: {d: 1}", domain=[-1e14, 1e14])
    assert {model.bounds[name][1] for name in model.bounds if "_at" in name} == {1}


def test_any_input_name_becomes_a_valid_one():
    names = ["end", "e1", "out_1", "θ", "x" * 300]
    layers = [(np.ones((1, 5)), np.zeros(1))]
    model = Model(generators.network(layers), domain={name: [0, 1] for name in names})
    assert model.inputs == ["in_end", "in_e1", "in_out_1", "in_4", "in_5"]
    assert model.least({"out_1": -1}) == pytest.approx(-5)


def test_refusals_say_what_to_do(run):
    nnbuild.save(generators.network([(np.ones((1, 1)), np.zeros(1))]), "bare.npz")
    assert "needs a domain" in run("export", "bare.npz", "-o", "a.lp").refusal()
    assert "rescale" in run("export", "bare.npz", "-o", "a.lp", "--domain", "[0, 1e20]").refusal()
    assert not Path("a.lp").exists()


def test_the_manuals_examples_find_what_it_says(run):
    """They are fenced as `py`, which keeps them from `test_docs`, where the peers may be absent."""
    for peer in ("highspy", "omlt", "pyomo"):
        pytest.importorskip(peer)
    page, found = ROOT / "docs" / "milp.md", {}
    for line in re.findall(r"(?m)^\$ nnbuild (.*)", "".join(blocks(page, "console"))):
        assert run(*shlex.split(line)).status == 0
    for code in blocks(page, "py"):
        exec(code, found)
    assert 24**0.5 <= found["cost"] < 24**0.5 + 2e-3
    assert found["m"].cost() == pytest.approx(found["cost"], abs=1e-3)
    assert found["pair"].getObjectiveValue() == pytest.approx(24**0.5, abs=5e-3)
