"""A timeout covers the whole job but the compiler. How quickly it acts is in benchmarks/."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numba
import numpy as np
import pytest

import nnbuild
from nnbuild.core import clock
from nnbuild.core.clock import Clock, Overdue
from nnbuild.proof.engines.search import Search
from tests.support.generators import network

SPEC = "phi_k: {k: 3}"


def forever(*_):
    while True:
        time.sleep(0.001)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(clock, "_GRACE", 0.0)


@pytest.mark.parametrize(
    "arguments",
    [
        ["build", SPEC],
        ["check", SPEC],
        ["eval", SPEC, "--at", "0"],
        ["export", SPEC, "-o", "net.onnx"],
        ["plot", SPEC],
        ["plot", "--figure", "phi_k-error"],
        ["sweep", "phi_k: {}", "--vary", "k=3", "--jobs", "1"],
        ["claims", "phi.def"],
    ],
    ids=" ".join,
)
def test_a_timeout_stops_a_build_that_never_ends(run, monkeypatch, impatient, arguments):
    monkeypatch.setattr("nnbuild.make.calculus.chain", forever)
    outcome = run(*arguments, "--timeout", "0.05")
    assert outcome.status == 3
    assert "ran out" in " ".join((outcome.out + outcome.err).split())
    assert not list(Path().iterdir())


def test_a_timeout_stops_reading_and_spares_the_next_source(run, monkeypatch):
    run("build", SPEC, "-o", "net.npz"), run("check", SPEC)
    monkeypatch.setattr("nnbuild.files.npz.read", forever)
    outcome = run("check", "net.npz", SPEC, "--timeout", "1", "--json")
    assert [report["verdict"] for report in outcome.reports] == ["undecided", "pass"]


def test_a_timeout_works_in_any_thread_and_leaves_it_usable(monkeypatch, impatient):
    with ThreadPoolExecutor(1) as pool:
        with monkeypatch.context() as patched:
            patched.setattr("nnbuild.make.calculus.chain", forever)
            assert isinstance(
                pool.submit(nnbuild.build, SPEC, timeout=0.05).exception(), TimeoutError
            )
        assert pool.submit(nnbuild.check, SPEC).result().verdict == "pass"


def test_a_cancelled_job_says_so(impatient):
    (cancel := Event()).set()
    with pytest.raises(TimeoutError, match="interrupted"), Clock(None, cancel=cancel).enforced():
        forever()


def test_the_compiler_is_not_on_the_clock():
    nnbuild.check(SPEC)  # so that the kernels' listeners are there
    with Clock(0.2).enforced() as timed, numba.core.compiler_lock.global_compiler_lock:
        time.sleep(0.8)
        assert not timed.is_up()


def test_with_no_timeout_only_proofs_have_a_limit(monkeypatch):
    monkeypatch.setattr(clock, "PROOF_SECONDS", 0.0)
    report = nnbuild.check("approx: {f: exp(x), tol: 1e-3}", target="sin(x)", gap=1e-12)
    assert report.error.upper > report.error.lower > 1


def test_a_round_that_is_cut_off_leaves_true_bounds(monkeypatch):
    def cut_off(search):
        timed._end = 0.0
        raise Overdue

    rng, timed = np.random.default_rng(0), Clock()
    net = network(
        [(rng.normal(size=(m, n)), rng.normal(size=m)) for n, m in [(3, 20), (20, 20), (20, 1)]]
    )
    whole = nnbuild.check(net, domain=[-1, 1])
    monkeypatch.setattr(Search, "_refine", cut_off)
    monkeypatch.setattr("nnbuild.proof.engines.pursuit._QUICKLY_EXACT", 0)
    monkeypatch.setattr("nnbuild.tasks.check.checker.Clock", lambda _: timed)
    report = nnbuild.check(net, domain=[-1, 1])
    (lo, hi), (least, most) = report.range[0], report.reached[0]
    assert report.verdict == "undecided"
    assert lo <= whole.reached[0][0] and whole.reached[0][1] <= hi
    assert whole.range[0][0] <= least < most <= whole.range[0][1]


def test_claims_that_time_cuts_off_are_undecided(monkeypatch):
    def cut_off(*_):
        raise Overdue

    monkeypatch.setattr("nnbuild.tasks.check.base.asked_claim", cut_off)
    report = nnbuild.check(SPEC, tol=1)
    assert (report.verdict, report.claims[-1].verdict) == ("undecided", "undecided")
    assert report.error.upper == pytest.approx(2**-8)
