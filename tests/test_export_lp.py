"""LP files are read back with no code of the product's, and solved in exact fractions."""

import re
import shlex
from collections import defaultdict
from fractions import Fraction
from itertools import pairwise, product
from pathlib import Path

import generators
import numpy as np
import oracle
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp
from test_docs import ROOT, blocks

import nnbuild
from nnbuild.errors import InputError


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
        nnbuild.export(source, "model.lp", **options)
        self.text = Path("model.lp").read_text(encoding="ascii")
        self.comment = " ".join(" ".join(re.findall(r"(?m)^\\(.*)", self.text)).split())
        self.distance = Fraction(re.search(r"outputs within (\S+)", self.comment)[1])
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
