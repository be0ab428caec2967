"""Exports in the hands of a verifier and of a MILP solver. These skip where the peers are absent."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nnbuild
from nnbuild.exporting import export

pytestmark = pytest.mark.filterwarnings("ignore:Tensorflow parser")

SADDLE = "approx: {f: [x*y, x - y^2], domain: [[-0.3, 1], [0, 2]], tol: 0.2, dtype: float32}"


@pytest.fixture
def network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return nnbuild.build(SADDLE)


def recorded(name):
    with Path(f"{name}.answers.csv").open() as file:
        return list(csv.DictReader(file))


def test_each_witness_meets_its_query_and_no_sample_meets_an_unsat_one(network):
    export(network, "q.vnnlib")
    rows, loaded = recorded("q"), nnbuild.load("q.onnx")
    assert [row["expected"] for row in rows] == ["unsat", "sat"] * 8
    samples = np.random.default_rng(0).uniform([-0.4, -0.1], [1.1, 2.1], (20_000, 2))
    for row in rows:
        _, relation, output, threshold = Path(row["query"]).read_text().split("\n")[-2].split()
        points = np.array([row["witness"].split()], float) if row["witness"] else samples
        y = loaded(points.clip([-0.3, 0], [1, 2]))[:, int(output[2:])] - float(threshold[:-2])
        assert (y >= 0 if relation == "(>=" else y <= 0).any() == (row["expected"] == "sat")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_marabou_gives_the_recorded_answers(network, dtype):
    marabou = pytest.importorskip("maraboupy.Marabou")
    export(network, "q.vnnlib", dtype=dtype)
    options = marabou.createOptions(verbosity=0, timeoutInSeconds=20)
    for row in recorded("q"):
        read = marabou.read_onnx(row["network"])
        found = read.solve(verbose=False, options=options, propertyFilename=row["query"])
        assert found[0] == row["expected"]


def test_marabous_command_line_reads_both_formats(network):
    pytest.importorskip("maraboupy")
    export(network, "q.vnnlib")
    export(network, "q.nnet")
    for file in ("q.onnx", "q.nnet"):
        for row in recorded("q")[:2]:
            command = [sys.executable, "-m", "maraboupy", file, row["query"], "--verbosity", "0"]
            said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            assert row["expected"] in said.split()


def test_marabou_evaluates_nnet(network):
    marabou = pytest.importorskip("maraboupy.Marabou")
    export(network, "net.nnet")
    read = marabou.read_nnet("net.nnet")
    assert (read.inputMinimums, read.inputMaximums) == ([-0.3, 0], [1, 2])
    assert read.evaluateNNet([0.4, 1.3]) == pytest.approx(network([0.4, 1.3])[0], abs=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_omlt_finds_the_bounds_and_highs_the_least_output(network, dtype):
    omlt, pyomo = pytest.importorskip("omlt"), pytest.importorskip("pyomo.environ")
    pytest.importorskip("highspy")
    from omlt.io import load_onnx_neural_network_with_bounds
    from omlt.neuralnet import ReluBigMFormulation

    export(network, "net.onnx", dtype=dtype)
    model = pyomo.ConcreteModel()
    model.net = omlt.OmltBlock()
    model.net.build_formulation(
        ReluBigMFormulation(load_onnx_neural_network_with_bounds("net.onnx"))
    )
    model.least = pyomo.Objective(expr=model.net.outputs[1])
    pyomo.SolverFactory("appsi_highs").solve(model)
    point = [pyomo.value(model.net.inputs[i]) for i in range(2)]
    assert point == pytest.approx([-0.3, 2])
    assert pyomo.value(model.least) == pytest.approx(network(point)[0, 1], abs=1e-4)
