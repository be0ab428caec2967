"""`nnbuild claims`: the verdicts, and that they follow the computation and not the catalogue."""

import re
import shlex
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import nnbuild
from nnbuild.core.formula.expression import number
from nnbuild.make.claims import Printed
from nnbuild.make.nodes.series import Pnm, Pwr
from nnbuild.make.nodes.squares import Phi, Prd, Sqr
from nnbuild.make.nodes.taylor import Csn, Xpn
from nnbuild.tasks.errata import audited, trials
from nnbuild.tasks.errata import verdicts as chapter
from nnbuild.tasks.errata.evidence import Evidence, Instance

ERRATA = {
    "typo": "act.params phi.def phi.domain sqr.table tun.def tun_d.def pwr.p_def csn.def sne.def",
    "vacuous": "pwr.growth pwr.error xpn.taylor xpn.error csn.taylor csn.error sne.taylor",
    "false": """phi.min_depth prd.depth prd.params tun_d.params pwr.p_order pwr.depth pwr.params
        pwr.order pnm.depth pnm.params pnm.params_step pnm.wid1 pnm.error pnm.order xpn.depth
        xpn.params xpn.wid1 xpn.order csn.depth csn.params csn.remainder csn.order sne.depth
        sne.params sne.order sne.error""",
}


@pytest.fixture(scope="module")
def results():
    return {entry.id: chapter.try_claim(entry) for entry in chapter.select()}


@pytest.fixture
def fresh(monkeypatch):
    """Audits of a tampered construction neither read the cache nor enter it."""
    monkeypatch.setattr(audited, "audit", audited.audit.__wrapped__)
    monkeypatch.setitem(audited.GRIDS, "sqr", audited.GRIDS["sqr"][1:3])


def test_every_verdict_is_that_of_the_errata(results):
    wanted = {id: verdict for verdict, ids in ERRATA.items() for id in ids.split()}
    assert len(results) == 78
    assert {id: each.evidence.verdict for id, each in results.items()} == {
        **dict.fromkeys(results, "holds"),
        **wanted,
    }
    assert all(each.agrees for each in results.values())
    assert {id for id, each in results.items() if each.entry.correction} == set(wanted)


def test_no_printed_claim_of_a_construction_is_left_out(results):
    reports = (audited.audit(text).report for grid in audited.GRIDS.values() for text in grid)
    carried = {claim.id for each in reports for claim in each.claims if claim.printed is not None}
    assert carried <= set(results)


def test_every_instance_is_decided(results):
    outcomes = {each.outcome for tried in results.values() for each in tried.evidence.instances}
    assert outcomes == {"holds", "refuted"}


@pytest.mark.parametrize(
    ("id", "finding"),
    [
        ("prd.depth", "depth 2, printed <= 0"),
        ("prd.params", "params 97, printed <= -252"),
        ("pwr.params", "params 73, printed <= -3508"),
        ("pnm.params_step", "params 89,255, printed <= 73,580"),
        ("csn.remainder", "at x = 7 the error is 75.78, printed <= 57.17"),
        ("sne.error", "at x = 0 the error is 1, printed <= 0"),
        ("phi.def", "it is 0.0625 from x^2"),
        ("pwr.p_order", "tends to 8"),
        ("pwr.order", "0.1 to 0.17 times eps"),
    ],
)
def test_counterexamples_have_the_known_figures(results, id, finding):
    assert finding in results[id].evidence.counterexample.finding


def test_check_confirms_each_counterexample_that_has_a_spec(results):
    examples = {id: each.evidence.counterexample for id, each in results.items()}
    specs = {id: example.spec for id, example in examples.items() if example and example.spec}
    assert len(specs) > 15
    for id, spec in specs.items():
        assert [c.verdict for c in nnbuild.check(spec).claims if c.id == id] == ["erratum"]


def test_the_table_matches_a_closed_form(results):
    q, eps, x = np.meshgrid(*(np.linspace(*ends, 50) for ends in ((2.1, 4), (0.01, 2), (-5, 5))))
    span = (2 / eps) ** (1 / (q - 2))
    mesh = span / 2 ** np.maximum(1, np.ceil((1 - q / 2 * np.log2(eps)) / (q - 2) - 1 - 1e-9))
    share = abs(x) / mesh % 1
    error = np.where(abs(x) <= span, mesh**2 * share * (1 - share), abs(x) * (abs(x) - span))
    row = results["sqr.table"].evidence.table["error"]
    assert [row[name] for name in ("min", "median", "mean", "max")] == pytest.approx(
        [error.min(), np.median(error), error.mean(), error.max()], rel=1e-6
    )


def test_the_corrected_sizes_hold_on_a_wider_grid():
    for q, eps, n in product((2.1, 2.5, 3, 6, 20), (2, 1.3, 0.1, 1e-3), (1, 2, 5)):
        polynomial = Pnm((1.0,) * (n + 1), q, eps)
        for node in (Prd(q, eps), Pwr(n, q, eps), polynomial, Xpn(n, q, eps), Csn(n, q, eps)):
            printed = node.printed_sizes()
            assert node.shape.depth <= printed["depth"][1]
            assert node.shape.params <= printed["params"][1]
        assert polynomial.shape.params <= (n + 1) ** 2 * Pwr(n, q, eps).shape.params
    assert [Phi(eps).shape.depth for eps in (1 / 64, 1 / 64.01)] == [3, 4]


@pytest.mark.parametrize(
    ("method", "id", "printed", "verdict"),
    [
        ("printed_sizes", "sqr.depth", {"depth": ("<=", 3)}, "false"),
        ("printed_error", "sqr.error", Printed(number(1e-6)), "false"),
        ("printed_error", "sqr.error", Printed(number(1e6)), "vacuous"),
    ],
)
def test_a_changed_claim_changes_the_verdict(run, fresh, monkeypatch, method, id, printed, verdict):
    monkeypatch.setattr(Sqr, method, lambda *_: printed)
    outcome = run("claims", id, "--json")
    (report,) = outcome.reports
    assert (outcome.status, report["verdict"], report["agrees"]) == (1, verdict, False)
    assert f"came out {verdict}, and they say holds" in run("claims", id).out


def test_a_wrong_network_is_not_blamed_on_the_chapter(run, fresh, monkeypatch):
    def build(node):
        *hidden, last = node.definition().build().layers
        return nnbuild.Network((*hidden, replace(last, bias=last.bias + 0.5)))

    monkeypatch.setattr(Sqr, "build", build)
    outcome = run("claims", "sqr.zero", "--json")
    assert (outcome.status, outcome.reports[0]["verdict"]) == (1, "broken")


def test_a_printed_bound_that_is_left_open_does_not_hold(run, fresh, monkeypatch):
    enclosed = Printed(number(1e6), least=number(0))
    monkeypatch.setattr(Sqr, "printed_error", lambda *_: enclosed)
    outcome = run("claims", "sqr.error", "--json")
    assert (outcome.status, outcome.reports[0]["verdict"]) == (3, "undecided")


def test_a_true_order_is_not_refuted():
    assert trials.observed_order("pwr", 2, 3, "x^2", claimed=1).outcome == "holds"


@pytest.mark.parametrize(
    ("printed", "mended", "verdict"),
    [
        ("", "", "undecided"),
        ("holds undecided", "", "undecided"),
        ("refuted undecided", "", "false"),
        ("refuted", "holds", "typo"),
        ("refuted", "holds refuted", "false"),
        ("refuted", "holds undecided", "undecided"),
        ("refuted", "broken", "broken"),
    ],
)
def test_the_rule_for_a_verdict(printed, mended, verdict):
    both = ([Instance("", outcome, "") for outcome in each.split()] for each in (printed, mended))
    assert Evidence(*both).verdict == verdict


def test_a_family_is_selected_whole_and_alone(run):
    outcome = run("claims", "phi", "--json")
    assert outcome.status == 0
    assert [report["id"].partition(".")[0] for report in outcome.reports] == ["phi"] * 8
    assert run("claims", "PRD.widh", "--json").reports[0]["id"] == "prd.widH"


def test_an_unknown_id_gets_the_nearest(run):
    assert run("claims", "prd.dept").refusal().endswith("did you mean 'prd.depth'?")
    assert "unknown claim ''" in run("claims", "").refusal()


def test_the_views_fit_80_columns_and_say_why(run):
    table, page = run("claims", "pnm").out, run("claims", "pwr.params").out
    assert max(map(len, (table + page).splitlines())) <= 80
    assert "…" not in table + page
    assert "89,255" in table
    assert "correction: add n >= 1" in table
    assert "Kp = 360" in page  # W_n is defined by it
    (command,) = re.findall(r"^nnbuild (check .*)", page, re.MULTILINE)
    assert "erratum" in run(*shlex.split(command)).out


def test_the_manual_lists_each_erratum_under_its_verdict():
    manual = (Path(__file__).parents[2] / "docs" / "errata.md").read_text()
    sections = dict(part.split("\n", 1) for part in manual.split("\n## ")[1:])
    headings = {"false": "False", "typo": "Misprints", "vacuous": "Vacuous", "holds": "Holding"}
    for entry in chapter.select():
        assert f"`{entry.id}`" in sections[headings[entry.documented]]


def test_an_exact_network_does_not_fail_by_the_rounding_of_a_long_sum():
    assert nnbuild.check("etr: {n: 3000, h: 0.001}").verdict == "pass"


def test_a_tree_with_no_finite_bound_is_audited():
    outside = "{compose: [{approx: {f: tanh(x), tol: 0.1}}, {aff: {w: [[3]]}}]}"
    report = nnbuild.check(outside)
    assert "the theory gives no finite bound for compose.error here" in report.notes
    assert report.summary.startswith("Nothing was claimed")
