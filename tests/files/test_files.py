"""The .npz layouts, and tables of points."""

import json
from pathlib import Path

import numpy as np
import pytest

import nnbuild
from nnbuild.files.disk import replacing
from nnbuild.files.tables import table

SPEC = "{pwr: {n: 2, q: 3, eps: 0.1}, domain: [0, 0.5], tol: 0.1}"
RELEASED = sorted((Path(__file__).parents[1] / "released").glob("*.npz"))


@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_a_file_holds_all_that_check_needs_and_is_reproducible(run, layout):
    run("build", SPEC, "--layout", layout)
    first = Path("net.npz").read_bytes()
    run("build", SPEC, "--layout", layout)
    assert Path("net.npz").read_bytes() == first
    with np.load("net.npz", allow_pickle=False) as arrays:
        meta = json.loads(str(arrays["meta"]))
        assert ("W1" in arrays) == (layout == "dense")
    assert (meta["format"], meta["target"], meta["domain"]) == (1, "x^2", [[0, 0.5]])
    from_file, from_spec = run("check", "net.npz", SPEC, "--json").reports
    assert {**from_file, "source": SPEC} == from_spec


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.name)
def test_files_from_released_versions_still_open(path):
    report = nnbuild.check(path)
    assert report.verdict == "pass"
    assert {"tol", "cnn.exact"} & {claim.id for claim in report.claims}


def test_a_weight_changed_in_the_file_fails_the_check(run):
    run("build", SPEC)
    with np.load("net.npz") as arrays:
        edited = dict(arrays)
    edited["b19"] = edited["b19"] + 0.25
    np.savez("net.npz", **edited)
    outcome = run("check", "net.npz", "--json")
    assert outcome.status == 1
    assert outcome.reports[0]["error"]["lower"] == pytest.approx(0.25)


def test_plain_arrays_load_in_their_own_type(run):
    one = np.ones((1, 1), np.float32)
    np.savez("plain.npz", W1=one, b1=-one[0], W2=2 * one, b2=0 * one[0])
    assert "--domain" in run("check", "plain.npz").refusal()
    (report,) = run("check", "plain.npz", "--domain", "[0, 3]", "--json").reports
    assert report["dtype"] == "float32"
    assert report["range"] == [[0, 4]]


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"W1": [[np.nan]], "b1": [0]}, "NaN"),
        ({"W1": [[1]], "b1": [0], "W2": [[1, 1]], "b2": [0]}, "layer 2 takes 2 inputs"),
        ({"W1": [[1]], "b1": [0, 0]}, "W1: weights of shape (1, 1) need a bias"),
        ({"W1": [[1]], "b1": [0], "W3": [[1]], "b3": [0]}, "W2 is missing"),
        ({"W1": np.array([[None]]), "b1": [0]}, "cannot be of type object"),
        ({"weights": [1]}, "expected the arrays W1"),
        ({"W1": [[1]], "b1": [0], "meta": "[]"}, "meta is not a JSON object"),
        ({"W1": [[1]], "b1": [0], "meta": '{"format": 99}'}, "upgrade nnbuild"),
        (
            {"W1": [[1]], "b1": [0], "meta": '{"spec": {"nrm": {"d": 3}}}'},
            "inputs and outputs of Nrm",
        ),
    ],
)
def test_bad_arrays_are_refused(run, arrays, expected):
    np.savez("bad.npz", **arrays)
    assert expected in run("check", "bad.npz", "--domain", "[0, 1]").refusal()


@pytest.mark.parametrize("layout", ["dense", "sparse"])
def test_a_cut_or_damaged_file_is_refused_or_still_whole(tmp_path, layout):
    path, network = tmp_path / "net.npz", nnbuild.build("sqr: {q: 4, eps: 0.5}")
    nnbuild.save(network, path, layout=layout)
    whole = path.read_bytes()
    for at in range(0, len(whole), 7):
        path.write_bytes(whole[:at])
        with pytest.raises(nnbuild.InputError, match=r"net\.npz"):
            nnbuild.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            loaded = nnbuild.load(path)
        except nnbuild.InputError:
            continue
        assert (loaded(0.3), loaded.meta) == (network(0.3), network.meta)


def test_an_interrupted_write_loses_nothing(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept", "old")]


DIFFERENCE = "{aff: {w: [1, -1]}, domain: [-9, 9]}"


@pytest.mark.parametrize(
    "text",
    [
        "1.5,0.25\n2,4\n",
        "\ufeffx,y\r\n1.5,0.25\r\n\r\n2,4\r\n",
        "Y;X\n0,25;1,5\n4;2\n;\n",
        "Run 7, 2026\n\nx\ty\n1.5\t0.25\n2\t4",
        ",x,label,y\n0,1.5,a,0.25\n1,2,b,4\n",
        '"a", "b",\n"1.5", 2.5e-1,\n2, +4,\n',
        "# by hand\nx;y\n1.5;0.25\n2;4\n# 2 rows, no more\n",
        "  1.5   0.25\n2 4\n",
    ],
)
def test_tables_as_people_save_them(run, text):
    Path("in.csv").write_bytes(text.encode())
    assert run("eval", DIFFERENCE, "--input", "in.csv", "-o", "out.npy").status == 0
    assert np.load("out.npy").tolist() == [[1.25], [-2]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y\n1,2\n3,oops\n", "in.csv:3: in column 2, 'oops' is not a finite number"),
        ("1,\n3,4\n", "in.csv:1: in column 2, a number is missing"),
        ("x,y\n1,5,2,5\n", "in.csv:2: more cells than the header"),
        ("x\ty\n1,234\t2\n", "ambiguous"),
        ("1,2,3\n", "has 3 columns"),
        ("y,t\n1,2\n", "name them in a header"),
        ("x,y\n#DIV/0!,2\n3,4\n", "in.csv:2: in column 1, '#DIV/0!'"),
        ("x,y\nnone,none\n3,4\n", "in.csv:2: in column 1, 'none'"),
        ("x,y\n", "no rows"),
    ],
)
def test_bad_tables_are_refused_by_place(run, text, expected):
    Path("in.csv").write_text(text)
    assert expected in run("eval", DIFFERENCE, "--input", "in.csv").refusal()


@pytest.mark.parametrize("fault", ["", "\n", "1;2,5\n", "1;nan\n"])
def test_a_long_table_reads_as_a_short_one_does(tmp_path, fault):
    path, rows = tmp_path / "long.csv", np.arange(60_000.0).reshape(-1, 2)
    body = "".join(f"{y:g};{x:g}\r\n" for x, y in rows)
    path.write_text(f"\ufeffRun 7 of the rig\r\n\r\nY;X\r\n{body}{fault}8;9\r\n", newline="")
    if "nan" in fault:
        with pytest.raises(nnbuild.InputError, match=r"long.csv:30004: .*'nan'"):
            table.read_columns(path, ["x", "y"])
        return
    read = table.read_columns(path, ["x", "y"])
    assert np.array_equal(read.values[:30_000], rows) and read.values[-1].tolist() == [9, 8]
    assert read.lines[[0, -1]].tolist() == [4, 30_004 + bool(fault)]


def test_a_lone_carriage_return_costs_a_long_table_no_row(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("x,y\r\r\n" + "".join(f"{i},{i}\r\n" for i in range(40_000)), newline="")
    assert len(table.read(path, ["x", "y"]).values) == 40_000


def test_a_target_too_deep_to_read_back_is_not_stored(run):
    run("build", "act: {d: 1}", "-o", "act.npz")
    assert run("build", json.dumps({"compose": [{"load": "act.npz"}] * 152})).status == 0
    assert run("check", "net.npz").status == 0
