import csv
import re
from fractions import Fraction
from pathlib import Path

import pytest

import nnbuild


@pytest.fixture(scope="module")
def pwr():
    return nnbuild.sweep("pwr: {q: 3}", {"eps": "1e-1..1e-3", "n": "1..4"}, jobs=1)


def latex(found, folder, **options):
    nnbuild.save_sweep(found, folder / "t.tex", **options)
    return (folder / "t.tex").read_text()


def number(entry):
    return Fraction(re.sub(r"\\le|\{,\}|[$} ]|\\\\", "", entry.replace(r"\times 10^{", "e")))


def test_rows_end_with_the_bounds_of_the_claims(pwr):
    row, claims = pwr.rows()[1], {claim.id: claim for claim in pwr.cells[1].report.claims}
    assert list(row)[8:10] == ["verdict", "remark"]
    assert list(row.values())[10:] == [
        claims["pwr.error"].bound + claims["pwr.error"].allowance,
        *(claims[f"pwr.{name}"].printed for name in ("error", "depth", "params")),
    ]


@pytest.mark.parametrize("other", [{"domain": [-1, 1]}, {"target": "x^2 + 1/200"}])
def test_a_bound_on_something_else_is_not_set_beside_the_error(other):
    (row,) = nnbuild.sweep("phi_k: {}", {"k": [3]}, **other).rows()
    assert (row["error_bound"], row["error_printed"], row["params_printed"]) == (None, None, 53)


def test_latex_has_groups_and_bounds_that_are_still_bounds(pwr, tmp_path):
    table = latex(pwr, tmp_path)
    assert r"$\varepsilon$ & $n$ & built & printed" in table
    assert "domain: $[-1, 1]$" in table and "verdict" not in table
    assert table.count(r"\addlinespace") == 2
    names = "depth_printed params params_printed error_upper error_bound error_printed"
    lines = [line for line in table.splitlines() if line.startswith("$10^")]
    for line, row in zip(lines, pwr.rows(), strict=True):
        entries = line.split(" & ")[3:]
        assert all(r"\times" in entry for entry in entries[3:])
        for entry, name in zip(entries, names.split(), strict=True):
            assert Fraction(repr(row[name])) <= number(entry) <= 1.06 * row[name]
    assert "printed" not in latex(pwr, tmp_path, bounds=False)


def test_latex_and_str_keep_warnings(tmp_path):
    found = nnbuild.sweep("pwr: {q: 3, eps: 1}", {"n": [1, 5]}, domain=[-2, 2], jobs=1)
    table = latex(found, tmp_path)
    assert r"& (1) \\" in table and "(1) Pwr(n=5, q=3, eps=1) is out of range" in table
    assert "\nwarning: Pwr(n=5, q=3, eps=1) is out of range" in str(found.cells[1].report)


def test_one_run_writes_every_file_with_the_chosen_columns(run):
    files = ["t.tex", "f.svg", "t.csv"]
    options = ["--columns", "error,depth", "--json", *(x for name in files for x in ("-o", name))]
    outcome = run("sweep", "phi_k: {}", "--vary", "k=1,2", "--jobs", 1, *options)
    assert len(outcome.reports) == 2
    assert outcome.err.splitlines()[-3:] == [f"wrote {name}" for name in files]
    assert "$k$ & sup error & depth" in Path("t.tex").read_text()
    header, *_ = csv.reader(Path("t.csv").read_text().splitlines())
    assert header == ["k", "error_lower", "error_upper", "depth"]


def test_a_panel_for_each_key_with_the_bounds_that_fit(pwr):
    page = nnbuild.plot_sweep(pwr, "error")
    assert page.get_suptitle() == "Pwr(q=3) on [−1, 1]"
    by_eps, by_n = page.axes
    assert (by_eps.get_xscale(), by_n.get_xscale()) == ("log", "linear")
    assert [list(line.get_ydata()) for line in by_n.lines[:2]] == [
        [row[name] for row in pwr.rows()[:4]] for name in ("error_upper", "error_bound")
    ]
    assert "off scale" in by_n.get_legend().get_texts()[-1].get_text()
    assert nnbuild.plot_sweep(pwr, "error,error_printed:n").axes[0].get_ylim()[1] > 1e10


@pytest.mark.parametrize(("along", "curves"), [(None, 3), ("eps", 4)])
def test_no_line_crosses_a_label(pwr, along, curves):
    (axes,) = nnbuild.plot_sweep(pwr, "params:error", along=along).axes
    assert len(axes.lines) == curves and len(axes.texts) >= 10
    for line in axes.lines:
        path = line.get_path().transformed(axes.transData)
        for text in axes.texts:
            assert not path.intersects_bbox(text.get_window_extent().padded(-3), filled=False)


def test_a_key_need_not_be_a_number():
    found = nnbuild.sweep("phi_k: {k: 2}", {"target": ["x^2", "x"]}, jobs=1)
    (axes,) = nnbuild.plot_sweep(found, "error").axes
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["x^2", "x"]
