"""The whole `nnbuild check --instances` command on each family, start-up and reading included, with
each answer held against the competition's. Marabou's command line is run on one instance after
another, for up to 10 s each and 60 s in all.
"""

import csv
import gzip
import json
import math
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.peers import LIMIT
from benchmarks.table import Row, Timing, duration
from benchmarks.timing import best, timed

DATA = Path(__file__).parents[2] / "shared" / "data" / "vnncomp"
FAMILIES = {
    # The seconds for all of a family, the most for one instance, and the share to be answered.
    "acasxu": (8, 1, 1),
    "rl": (3, None, 1),
    "linearizenn": (3, None, 1),
    "reach": (20, None, 1),
    "tll": (20, None, 1),
    "collins": (20, None, 1),
    "lindex": (20, None, 1),
    "dist_shift": (60, None, 1),
    "safenlp": (None, 20, 0.975),
    "lsnc": (None, 100, 0),
}
_PEER_SECONDS = 10

Answers = dict[tuple[str, str], str | None]
"""By network and property."""


def _table(path: Path) -> Answers:
    return {(row[0], row[1]): row[2] for row in csv.reader(path.read_text().splitlines())}


def _judged(seconds: float, found: Answers, folder: Path, share: float = 1) -> Timing:
    expected, count = _table(folder / "expected.csv"), len(_table(folder / "instances.csv"))
    answers = {key: word for key, word in found.items() if word in ("sat", "unsat")}
    wrong = [key for key, word in answers.items() if expected.get(key, word) != word]
    fault = f"differs on {len(wrong)}, first on {' '.join(wrong[0])}" if wrong else ""
    short = f"{len(answers)} of {count}" * (len(answers) < share * count)
    return Timing(seconds, unfinished=short, fault=fault)


def _ours(folder: Path, timeout: float) -> tuple[float, list[dict]]:
    options = ["--instances", folder / "instances.csv", "--json", f"--timeout={timeout}"]
    line = [sys.executable, "-m", "nnbuild", "check", *options]
    seconds, done = timed(subprocess.run, line, capture_output=True, text=True)
    if not done.stdout:
        raise RuntimeError(done.stderr)
    return seconds, list(map(json.loads, done.stdout.splitlines()))


def _unpacked(path: Path, scratch: Path) -> Path:
    if path.exists():
        return path
    (copy := scratch / f"unpacked{path.suffix}").write_bytes(
        gzip.decompress(Path(f"{path}.gz").read_bytes())
    )
    return copy


def _marabou(folder: Path, scratch: Path) -> Timing | None:
    if not find_spec("maraboupy"):
        return None
    spent, found = 0.0, {}
    for key in _table(folder / "instances.csv"):
        if spent < LIMIT:
            files = [_unpacked(folder / name, scratch) for name in key]
            line = [sys.executable, "-m", "maraboupy", *files, "--verbosity", "0"]
            try:
                seconds, done = timed(
                    subprocess.run, line, capture_output=True, text=True, timeout=_PEER_SECONDS
                )
                found[key] = next((x for x in done.stdout.split() if x in ("sat", "unsat")), None)
            except subprocess.TimeoutExpired:
                seconds = _PEER_SECONDS
            spent += seconds
    return _judged(spent, found, folder)


def rows(scratch: Path) -> Iterator[Row]:
    for name, (total, each, share) in FAMILIES.items():
        if not (folder := DATA / name).is_dir():
            yield Row(name, None, note="the competition's files are absent")
            continue
        # A limit on the whole is no reason to stop one instance early.
        timeout = math.inf if total else each
        seconds, reports = best(lambda f=folder, t=timeout: _ours(f, t), least=2 if total else 1)
        found = {(report["source"], report["property"]): report["result"] for report in reports}
        answered = [report["seconds"] for report in reports if report["result"] in ("sat", "unsat")]
        slowest = max(answered, default=0.0)
        note = f"{len(answered)} answered, the slowest in {duration(slowest)}"
        note += f", which is over the target of {each} s" * bool(each and slowest > each)
        ours, peers = _judged(seconds, found, folder, share), {"Marabou": _marabou(folder, scratch)}
        target = total or each * len(reports)
        yield Row(f"{name}, {len(reports)} instances", ours, peers, seconds=target, note=note)
