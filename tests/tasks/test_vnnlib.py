"""Answers to VNN-LIB properties, against onnxruntime and exact runs."""

import csv
import gzip
import random
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import nnbuild
from nnbuild.files import reading
from tests.support.onnx_models import model, run_exactly, run_onnxruntime
from tests.support.properties import declarations, is_met, lists_in, random_property

LAYERS = ["s = Gemm x w b", "h = Relu s", "y = Gemm h v"]
DATA = Path(__file__).parents[3] / "shared" / "data" / "vnncomp"
TWO = """(declare-network f (declare-input A real [1,1]) (declare-output B real [1,1]))
(declare-network g {} (declare-input C real [1,1]) (declare-output D real [1,1]))
(assert (<= -1 A[0,0] 1))\n"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(model(LAYERS, [1, 2], {"w": (2, 8), "b": (8,), "v": (8, 2)}), "net.onnx")
    for name, v in {"abs": [[1.0], [1.0]], "lean": [[1.0], [0.75]]}.items():
        weights = {"w": [[1.0, -1.0]], "b": [0.0, 0.0], "v": v}
        onnx.save(model(LAYERS, [1, 1], weights), f"{name}.onnx")


def written(assertion, inputs=1, outputs=1, name="p.vnnlib"):
    Path(name).write_text(f"{declarations(1, inputs, outputs)[0]}(assert (and {assertion}))")
    return name


def answer(text, source="abs.onnx", **networks):
    Path("p.vnnlib").write_text(text)
    return nnbuild.check(source, property="p.vnnlib", networks=networks)


def test_a_witness_meets_a_random_property_and_no_sample_meets_an_unsat_one():
    network, results = nnbuild.load("net.onnx"), []
    points = np.random.default_rng(0).uniform(-1, 2, (20, 2))
    samples = [[*point, *run_exactly(network, point)] for point in points]
    for seed in range(60):
        text, x, y = random_property(random.Random(seed))
        Path("p.vnnlib").write_text(text)
        report, lists = nnbuild.check(network, property="p.vnnlib", timeout=0.3), lists_in(text)
        if report.result == "unsat":
            assert not any(is_met(lists, dict(zip(x + y, each))) for each in samples), seed
        elif report.result == "sat" and "(=" not in text:  # no float may equal a decimal
            point = [report.assignment[name] for name in x]
            assert is_met(lists, dict(zip(x + y, [*point, *run_exactly(network, point)]))), seed
        results.append(report.result)
    assert results.count("sat") > 25 and results.count("unsat") > 5


@pytest.mark.parametrize(
    ("assertion", "result"),
    [
        ("(<= 0 X_0 0.1) (>= Y_0 0.0999999)", "sat"),
        ("(<= 0 X_0 0.1) (>= Y_0 0.1000001)", "unsat"),
        ("(<= -0.5 X_0 0.25) (> Y_0 0.5000001)", "unsat"),
        ("(== X_0 0.1) (>= Y_0 0.09)", "sat"),
        ("(<= 0 X_0 1)", "sat"),
        ("(<= 1 X_0 0) (>= Y_0 0)", "unsat"),
        ("(or (<= -2 X_0 -1) (<= 1 X_0 2)) (<= Y_0 0.9)", "unsat"),
    ],
)
def test_answers_that_are_known(assertion, result):
    assert nnbuild.check("abs.onnx", property=written(assertion)).result == result


def test_the_float_beside_a_decimal_bound_decides_nothing():
    """The float 0.1 is above the decimal, and the float 0.3 below."""
    for assertion, wrong in [
        ("(<= 0 X_0 0.1) (>= Y_0 0.1000000000000000001)", "sat"),
        ("(<= 0 X_0 0.3) (>= Y_0 0.2999999999999999999)", "unsat"),
        ("(<= 0 X_0) (< X_0 0.5) (>= Y_0 0.5)", "sat"),
    ]:
        assert nnbuild.check("abs.onnx", property=written(assertion), timeout=1).result != wrong


def test_a_witness_is_a_float32_in_the_box_and_the_result_file_replays(run):
    name = written("(<= 0.1 X_0 0.7) (>= Y_0 0.699999)")
    outcome = run("check", "abs.onnx", "--property", name, "--result", "result.txt", "--json")
    (report,), (word, pairs) = outcome.reports, lists_in(Path("result.txt").read_text())
    (x,) = report["witness"]
    assert (outcome.status, word, report["result"], report["run_meets"]) == (1, "sat", "sat", True)
    assert float(np.float32(x)) == x and Fraction("0.699999") <= x <= Fraction("0.7")
    y = run_onnxruntime("abs.onnx", np.array([[x]])).item()
    assert pairs == [["X_0", repr(x)], ["Y_0", repr(y)]]


def test_a_run_that_differs_from_the_exact_network_is_reported(run):
    onnx.save(model(["s = Add x c", "y = Sub s c"], [1, 1], {"c": [1e9]}), "lossy.onnx")
    outcome = run("check", "lossy.onnx", "--property", written("(<= 1 X_0 2) (>= Y_0 0.5)"))
    assert outcome.status == 1 and "but not a run in float32" in outcome.out
    outcome = run("check", "lossy.onnx", "--property", written("(<= 1 X_0 2) (<= Y_0 0.5)"))
    assert outcome.status == 0 and "but a run in float32 does" in outcome.out


@pytest.mark.parametrize("relation", ["<=", ">="])
@pytest.mark.parametrize("place", [None, 0.02, 0.37, 0.98])
def test_among_many_boxes_one_narrow_witness_is_found(relation, place):
    """Each threshold misses by 1e-4, but for a spike of height 1e-3 inside the 214th box."""
    at, sign = (213 + (place or 0.5)) / 512, 1 if relation == ">=" else -1
    spike = np.array([1, -2, 1]) * sign * (100 if place else 0)
    hidden = np.ones((4, 1)), np.array([0, 1e-5 - at, -at, -1e-5 - at])
    network = [hidden, (np.array([[1, *spike]]), np.zeros(1))]
    ends = [(i / 512, (i + 1) / 512) for i in random.Random(0).sample(range(400), 400)]
    clauses = (
        f"(and (>= X_0 {a}) (<= X_0 {b}) ({relation} Y_0 {b + 1e-4 if sign > 0 else a - 1e-4}))"
        for a, b in ends
    )
    network[1][0][0, 1:] *= 3  # so that it clears the box's own rise
    name = written(f"(<= -1 Y_0 2) (or {' '.join(clauses)})")
    report = nnbuild.check(network, property=name)
    assert (report.boxes, report.result) == (400, "sat" if place else "unsat")
    assert not place or report.witness == pytest.approx([at], abs=1e-5)


@pytest.mark.parametrize("count", [6, 20])
def test_boxes_that_are_left_when_the_time_is_up_are_not_called_unsat(run, count):
    boxes = (f"(and (<= {i} X_0 {i + 1}) (>= Y_0 {i + 2 - 1.5 * (i == 5)}))" for i in range(count))
    name = written(f"(or {' '.join(boxes)})")
    outcome = run("check", "abs.onnx", "--property", name, "--timeout=0", "--result", "result.txt")
    assert (outcome.status, Path("result.txt").read_text()) == (3, "timeout\n")


def test_a_network_may_have_no_value_between_its_boxes():
    onnx.save(model(["y = Reciprocal x"], [1, 1]), "pole.onnx")
    boxes = " ".join(f"(<= {i} X_0 {i + 0.5})" for i in range(-9, 9) if i)
    assert nnbuild.check("pole.onnx", property=written(f"(or {boxes}) (> Y_0 2)")).result == "unsat"


@pytest.mark.parametrize(("distance", "result"), [(0.24, "sat"), (0.26, "unsat")])
def test_two_networks_on_one_input(run, distance, result):
    apart = f"(assert (== A[0,0] C[0,0])) (assert (>= (- B[0,0] D[0,0]) {distance}))"
    Path("p.vnnlib").write_text(TWO.format("(isomorphic-to f)") + apart)
    for named in (["abs.onnx"], ["--network", "f=abs.onnx"]):
        options = ["--network=g=lean.onnx", "--property=p.vnnlib", "--result=result.txt"]
        (report,) = run("check", *named, *options, "--json").reports
        assert (report["result"], report["inputs"]) == (result, ["A[0,0]"])
    word, *lines = Path("result.txt").read_text().splitlines()
    assert word == result
    if result == "sat":
        x = report["witness"][0]
        assert lines[::2] == [f"{name} real [1,1]" for name in "ABCD"]
        assert list(map(float, lines[1::2])) == pytest.approx([x, -x, x, -0.75 * x])


@pytest.mark.parametrize(("change", "result"), [(0.09, "sat"), (0.11, "unsat")])
def test_one_network_at_two_inputs_that_are_close(change, result):
    close = f"(assert (<= -0.1 (- C[0,0] A[0,0]) 0.1)) (assert (> D[0,0] (+ B[0,0] {change})))"
    assert answer(TWO.format("(equal-to f)") + close).result == result


@pytest.mark.parametrize(("least", "result"), [(0.9, "sat"), (1.1, "unsat")])
def test_one_network_may_feed_the_next(least, result):
    fed = f"(assert (and (== C[0,0] B[0,0]) (<= A[0,0] 0) (>= D[0,0] {least})))"
    report = answer(TWO.format("") + fed, g="lean.onnx")
    assert report.result == result
    assert not report.assignment or report.assignment["D[0,0]"] == -report.witness[0]


def test_tensors_are_found_by_their_names_hidden_ones_too():
    nodes = ["s = Sub p q", "h = Relu s", "y = Add h p", "z = Neg q"]
    onnx.save(model(nodes, {"p": [1, 1], "q": [1, 1]}, outputs=("y", "z")), "ports.onnx")
    text = """(declare-network f (declare-input Q real [1,1] "q") (declare-input P real [1,1] "p")
    (declare-hidden H real [1,1] "h") (declare-output Z real [1,1] "z"))
    (assert (and (== P[0,0] 5) (== Q[0,0] 2) (> H[0,0] 0)))"""
    expected = {"Q[0,0]": 2, "P[0,0]": 5, "H[0,0]": 3, "Z[0,0]": -2}
    assert answer(text, "ports.onnx").assignment == expected
    for old, new, said in [
        ('"q"', '"r"', "must name each input once: p, q"),
        ('"h"', '"k"', "'k' is used, but never defined"),
        ('[1,1] "h"', '[1,2] "h"', "it has 2 outputs, but the property declares 3"),
    ]:
        with pytest.raises(nnbuild.InputError, match=said):
            answer(text.replace(old, new), "ports.onnx")


def test_a_shape_that_would_put_the_elements_in_another_order_is_refused():
    onnx.save(model(["y = Relu x"], [1, 2, 3]), "grid.onnx")
    sides = "".join(f"(assert (== X[{i},{j}] 0))" for i in range(3) for j in range(2))
    text = f"(declare-network f (declare-input X real [3,2]) (declare-output Y real [6])){sides}"
    with pytest.raises(nnbuild.InputError, match=r"'x' has the shape \[1, 2, 3\]"):
        answer(text, "grid.onnx")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("net.onnx --property p.vnnlib", "net.onnx: it has 2 inputs, but the property declares 1"),
        ("abs.onnx --property none.vnnlib", "none.vnnlib: cannot be read"),
        ("abs.onnx --property p.vnnlib --tol 1", "--tol: it cannot be given with --property"),
        ("abs.onnx --result r.txt", "--result: it cannot be given without --property"),
        ("abs.onnx --instances a.csv", "SOURCE: it cannot be given with --instances"),
        ("--property p.vnnlib", "nothing to check"),
        ("p.vnnlib", "a property needs its network"),
        ("abs.onnx --property two.vnnlib", "g has no file; give one with --network g=FILE"),
        ("abs.onnx --property two.vnnlib --network h=abs.onnx", "unknown network 'h'"),
        ("abs.onnx --property same.vnnlib --network g=lean.onnx", "their files differ"),
    ],
)
def test_refusals(run, line, said):
    written("(<= 0 X_0 1)")
    for name, relation in {"two": "", "same": "(equal-to f)"}.items():
        Path(f"{name}.vnnlib").write_text(TWO.format(relation) + "(assert (== C[0,0] 0))")
    assert said in run("check", *line.split()).refusal()


def test_an_old_result_file_does_not_outlive_a_refusal(run):
    Path("result.txt").write_text("unsat\n")
    run("check", "abs.onnx", "--property", "none.vnnlib", "--result", "result.txt").refusal()
    assert Path("result.txt").read_text() == "error\n"


@pytest.fixture
def listed():
    written("(<= 0 X_0 1) (>= Y_0 0.5)", name="near.vnnlib")
    far = Path(written("(<= 0 X_0 1) (>= Y_0 2)"))
    Path("far.vnnlib.gz").write_bytes(gzip.compress(far.read_bytes()))
    far.write_text(TWO.format("") + "(assert (== A[0,0] C[0,0])) (assert (> D[0,0] 2))")
    rows = [
        "onnx,vnnlib,timeout",
        "abs.onnx,far.vnnlib,30",
        "lean.onnx, near.vnnlib, 30.0",
        "abs.onnx,near.vnnlib,soon",
        "",
        "none.onnx,near.vnnlib,30",
        "\"[('g', 'lean.onnx'), ('f', 'abs.onnx')]\",p.vnnlib,30",
        "abs.onnx,near.vnnlib",
    ]
    Path("list.csv").write_text("\r\n".join(rows), "utf-8-sig")
    return ["unsat", "sat", None, None, "unsat", "sat"]


def test_a_list_gives_a_line_for_each_row_and_reads_each_file_once(run, listed, monkeypatch):
    read, paths = reading.read, []
    monkeypatch.setattr(reading, "read", lambda path: paths.append(path.name) or read(path))
    outcome = run("check", "--instances", "list.csv", "--json", "--junit", "out.xml")
    assert [each["result"] for each in outcome.reports] == listed and outcome.status == 2
    assert paths == ["abs.onnx", "lean.onnx", "none.onnx"]
    assert "list.csv: line 4: expected network, property, seconds" in outcome.err
    counts = ElementTree.parse("out.xml").getroot().attrib
    assert (counts["failures"], counts["errors"]) == ("2", "2")


def test_a_list_as_a_table_from_several_processes(run, listed):
    lines = run("check", "--instances", "list.csv", "--jobs", "2").out.splitlines()
    assert [line.split()[-2] for line in lines[1:-2]] == [each or "error" for each in listed]
    assert lines[-1] == "6 instances: 2 unsat, 2 sat, 2 error"


def test_the_shorter_of_a_rows_time_and_the_timeout_counts(run):
    boxes = " ".join(f"(<= {i} X_0 {i + 0.5})" for i in range(20))
    name = written(f"(or {boxes}) (>= Y_0 99)")
    Path("list.csv").write_text(f"abs.onnx,{name},0\nabs.onnx,{name},60\n")
    for timeout, results in ((60, ["unknown", "unsat"]), (0, ["unknown"] * 2)):
        outcome = run("check", "--instances", "list.csv", "--json", "--timeout", timeout)
        assert [each["result"] for each in outcome.reports] == results and outcome.status == 3


@pytest.mark.parametrize("layout", ["v1", "v2"])
def test_exported_queries_get_their_recorded_answers(layout):
    nnbuild.export("net.onnx", "q.vnnlib", layout=layout, domain=[-1, 0.1])
    assert ("declare-network" in Path("q.vnnlib").read_text()) == (layout == "v2")
    for row in csv.DictReader(Path("q.answers.csv").read_text().splitlines()):
        assert nnbuild.check(row["network"], property=row["query"]).result == row["expected"]


@pytest.mark.parametrize("family", ["acasxu", "rl", "linearizenn", "reach", "safenlp", "collins"])
def test_the_competitions_witnesses_replay_in_onnxruntime(family):
    if not (folder := DATA / family).is_dir():
        pytest.skip("the competition's instances are absent")
    rows = list(csv.reader((folder / "expected.csv").read_text().splitlines()))
    for network, name, _ in [row for row in rows if row[2] == "sat"][:2]:
        report = nnbuild.check(folder / network, property=folder / name)
        assert report.result == "sat" and report.run_meets
        # A fixed input is the decimal that was written, which no float need equal.
        sides = zip(report.inputs, report.witness, report.domain)
        values = {
            x: repr(at) if hi - lo < 1e-12 else float(np.float32(at)) for x, at, (lo, hi) in sides
        }
        (outputs,) = run_onnxruntime(folder / network, np.array([report.witness]))
        values |= {f"Y_{i}": y for i, y in enumerate(outputs)}
        assert is_met(lists_in((folder / name).read_text()), values)


@pytest.mark.parametrize("option", ["--result", "--junit"])
@pytest.mark.parametrize("output", ["abs.onnx", "p.txt", "s.yaml", "link.txt"])
def test_no_output_replaces_an_input(run, option, output):
    Path("s.yaml").write_text("load: abs.onnx")
    Path("link.txt").symlink_to("abs.onnx")
    written("(<= 0 X_0 1) (>= Y_0 0.5)", name="p.txt")
    before = Path(output).read_bytes()
    assert (
        "would replace" in run("check", "s.yaml", "--property", "p.txt", option, output).refusal()
    )
    assert Path(output).read_bytes() == before


def test_what_cannot_work_is_refused_by_its_own_name(run):
    asked = "check", "abs.onnx", "--property", written("(<= 0 X_0 1)")
    assert "--outputs: it cannot" in run(*asked, "--outputs", "a").refusal()
    Path("p.vnnlib").write_text(Path("p.vnnlib").read_text() + "(check-sat)(assert (> Y_0 5))")
    assert "cannot come after (check-sat)" in run(*asked).refusal()


def test_a_list_may_have_comments(run):
    Path("l.csv").write_text(f"# v1.0, by hand\nabs.onnx,{written('(<= 0 X_0 1) (> Y_0 2)')},5\n")
    assert run("check", "--instances", "l.csv").status == 0


def test_a_run_is_said_to_meet_a_property_only_if_it_does():
    excluded = written("(>= X_0 0) (< X_0 0.5) (>= X_0 0.25) (>= Y_0 0.5)")
    report = nnbuild.check("aff: {w: [[1]]}", property=excluded)
    assert (report.result, report.run_meets, report.notes) == ("unknown", False, [])
    report = nnbuild.check("abs.onnx", property=written("(<= 0 X_0 1e300) (>= Y_0 1e200)"))
    assert (report.result, report.run_meets) == ("sat", False)


@pytest.mark.parametrize(
    ("sort", "assertion", "result", "runs"),
    [
        ("real", "(>= (- Y[0,0] X[0,0]) 0.01)", "unsat", None),
        ("float32", "(>= (- Y[0,0] X[0,0]) 0.01)", "unknown", "sampled"),
        ("float32", "(>= (- Y[0,0] X[0,0]) 0.5)", "unsat", "sampled"),
        ("float32", "(>= Y[0,0] 0.5)", "sat", None),
        ("real", "(<= 0.01 Y[0,0] 0.02)", "sat", None),
        ("float32", "(<= 0.01 Y[0,0] 0.02)", "unknown", None),
        ("float32", "(<= 0.01 (- Y[0,0] X[0,0]) 0.0100001)", "unknown", "sampled"),
        ("float32", "(and (< 0.7 X[0,0] 0.70000001) (>= Y[0,0] 0))", "unknown", None),
        ("float16", "(and (< 0.5 X[0,0] 0.5001) (>= Y[0,0] 0))", "unknown", None),
    ],
)
def test_runs_must_bear_out_an_answer_about_floats(sort, assertion, result, runs):
    cancelling = model(["a = Add x b", "h = Relu a", "y = Sub h b"], [1, 1], {"b": [1e6]})
    ports = f"(declare-input X {sort} [1,1]) (declare-output Y {sort} [1,1])"
    text = f"(declare-network f {ports}) (assert (<= 0 X[0,0] 1)) (assert {assertion})"
    report = answer(text, cancelling)
    assert (report.result, report.claims[0].runs) == (result, runs)
    assert ("were not examined" in report.summary) == (sort == "real" and result == "unsat")


@pytest.mark.parametrize(("least", "result"), [(5, "unsat"), (0.5, "sat")])
def test_thousands_of_clauses_in_one_box_are_quick(least, result):
    choices = (f"(or (>= Y_0 {least + i / 100}) (<= Y_0 -{5 + i}))" for i in range(14))
    path = written(f"(<= 0 X_0 1) {' '.join(choices)}")
    assert nnbuild.check("abs.onnx", property=path, timeout=5).result == result
