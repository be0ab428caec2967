"""Gaps in time, and rows that have no order in it."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import nnbuild
from nnbuild.cnn.recordings import full_windows, read_recording, split
from nnbuild.cnn.request import Task

CASES = Path(__file__).parents[1] / "cases"
TICKS = [*range(12), *range(20, 28)]
"""The gap comes before row 12, which is line 14."""


def moments(format, start="2026-01-31 23:59:55", **step):
    first, step = datetime.fromisoformat(start), timedelta(**step or {"seconds": 1})
    return [(first + tick * step).strftime(format) for tick in TICKS]


@pytest.fixture
def task(tmp_path):
    def task(title, times, **keys):
        rows = [f"{title};a;b", *(f"{time};{i % 3};{i % 5}" for i, time in enumerate(times))]
        (path := tmp_path / "in.csv").write_text("\n".join(rows))
        return Task(path, ("a",), ("b",), **keys)

    return task


def gaps(recording):
    return (np.flatnonzero(np.diff(recording.runs)) + 1).tolist()


def test_no_window_spans_the_hole(caplog):
    task = Task(CASES / "gap.csv", ("a",), ("b",))
    training = split(read_recording(task), task, 4, 0)[1][0]
    assert set(range(3, 200)) - set(training.rows) == {150, 151, 152}
    assert "gap.csv:152: a gap comes before this row (1 in all)" in caplog.text


TITLES = "t,T,Time,TIME [ms],time_ms,t_s,Timestamp,GpsTime,unixtime,seconds,Zeit (s),elapsed"


@pytest.mark.parametrize(
    ("title", "times"),
    [
        *((title, TICKS) for title in TITLES.split(",")),
        ("Time", [f"{tick / 4}".replace(".", ",") for tick in TICKS]),
        ("index;t;timestamp", [f"{i};{i};{tick}" for i, tick in enumerate(TICKS)]),
        ("when", moments("%Y-%m-%dT%H:%M:%SZ")),
        ("", moments("%Y-%m-%d %H:%M:%S.%f+01:00", milliseconds=10)),
        ("day", moments("%Y-%m-%d", days=1)),
        ("at", moments("%H:%M:%S")),
        ("at", moments("%H:%M", "2026-01-31 23:55", minutes=1)),
        ("at", moments("%M:%S.%f", "2026-01-31 10:00:59", milliseconds=250)),
        ("at", moments("%m/%d/%Y %I:%M:%S %p")),
        ("at", moments("%d.%m.%Y %H:%M:%S")),
        ("at", moments("%d %b %Y", days=1)),
        ("Date;Time", moments("%d/%m/%Y;%H:%M:%S")),
        ("Date;Time", [f"2026-01-{1 + 2 * (i > 11):02};10:00:{i:02}" for i in range(20)]),
    ],
)
def test_a_clock_is_noticed(task, caplog, title, times):
    recording = read_recording(task(title, times))
    assert (gaps(recording), recording.in_time) == ([12], True)
    assert len(caplog.records) == 1 and "in.csv:14: a gap comes before" in caplog.text


@pytest.mark.parametrize(
    ("times", "expected", "found"),
    [
        ([*TICKS[:5], "", *TICKS[6:]], "in.csv:7: gaps in time cannot be found", []),
        ([*moments("%H:%M:%S")[:-1], "late"], "in.csv:21: gaps in time cannot be found", []),
        (moments("%A"), "'Saturday' is not a finite number", []),
        ([f"{day:02}/01/2026" for day in range(1, 13)], "the day or the month first", []),
        ([tick % 2 for tick in TICKS], "do not keep rising", []),
        ([7] * 20, "do not keep rising", []),
        ([tick // 2 for tick in TICKS], "often stands still", [12]),
        ([-tick for tick in TICKS], "runs backwards", [12]),
    ],
)
def test_a_clock_that_falls_short_gets_a_warning(task, caplog, times, expected, found):
    assert gaps(read_recording(task("Time", times))) == found
    assert expected in caplog.text


@pytest.mark.parametrize(
    ("title", "times", "keys"),
    [("T (K)", [3, 1] * 10, {}), ("position", TICKS, {}), ("Time", TICKS, {"time": False})],
)
def test_other_columns_are_no_clocks(task, caplog, title, times, keys):
    recording = read_recording(task(title, times, **keys))
    assert (gaps(recording), recording.in_time, caplog.text) == ([], False, "")


def test_a_named_clock_is_needed_for_a_fit_and_missed_aloud_in_a_run(task, caplog):
    assert gaps(read_recording(task("Frame (n)", TICKS, time="frame"))) == [12]
    with pytest.raises(nnbuild.InputError, match="do not keep rising"):
        read_recording(task("frame", [0] * 20, time="frame"))
    absent = task("Time", TICKS, time="frame")
    with pytest.raises(nnbuild.InputError, match="unknown time column 'frame'"):
        read_recording(absent)
    assert 12 not in full_windows(absent.csv, absent, 2)[0]
    assert "unknown time column 'frame'" in caplog.text


def test_sorted_rows_are_learnt_to_their_end():
    task = {"csv": str(CASES / "sorted.csv"), "inputs": ["x"], "outputs": ["y"]}
    cnn = nnbuild.build({"cnn": {"data": task, "length": 1, "units": 2}})
    assert all(part.cnn < 1e-3 for part in nnbuild.check(cnn).cnn.scores.values())
    assert np.isfinite(nnbuild.plot(cnn).axes[0].lines[0].get_ydata()).all()


def test_only_rows_with_no_order_in_time_are_drawn_at_random(task):
    def parts(title="n", length=1, seed=0, **keys):
        asked = task(title, range(100), **keys)
        found = split(read_recording(asked), asked, length, seed)[1]
        return [part.rows.tolist() for part in found]

    assert parts() == parts() == parts("t", time=False) != parts(seed=1)
    assert sorted(np.concatenate(parts())) == list(range(100)) and parts()[2][0] < 70
    for ordered in (parts("t"), parts(length=2), parts(horizon=1), parts(split=(70, 85))):
        assert ordered[2][0] >= 85
