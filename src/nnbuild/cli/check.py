import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from nnbuild.cli import common


@common.with_overrides
def check(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...", help="Specs or network files. A folder stands for its specs."
        ),
    ],
    overrides: common.Overrides = common.NO_OVERRIDES,
    gap: Annotated[
        float | None,
        typer.Option(
            help="The (upper - lower) / upper to reach. By default 1e-6 for one input, else 1e-2."
        ),
    ] = None,
    timeout: common.Timeout = None,
    as_json: common.Json = False,
    junits: Annotated[
        list[Path] | None,
        common.option("FILE.xml", "Also write the claims as JUnit test cases.", "--junit"),
    ] = None,
    jobs: Annotated[int, common.option("N", "How many sources to check at once.", min=1)] = 1,
) -> None:
    """Prove a network's error, and audit what is claimed of it."""
    from nnbuild.cli import batch
    from nnbuild.core.report import NoReport, Report
    from nnbuild.views import tables

    if junit := common.only(junits, "--junit"):
        common.require_writable(junit)
    names = [name for source in sources for name in batch.specs_in(source)]
    task = partial(batch.outcome_of, overrides, gap, timeout)
    outcomes, times = list[Report | NoReport](), list[float]()
    for outcome, seconds in batch.in_order(task, names, jobs):
        if isinstance(outcome, NoReport):
            common.complain(outcome.message, outcome.verdict)
        if as_json:
            print(json.dumps(outcome.to_dict(), allow_nan=False), flush=True)
        elif isinstance(outcome, Report):
            print(end="\n" if outcomes else "")
            common.show(tables.report(outcome))
        outcomes.append(outcome)
        times.append(seconds)
    for name in names[len(outcomes) :]:
        outcomes.append(NoReport(name, "interrupted before it was checked", "undecided"))
        times.append(0.0)
    verdicts = [outcome.verdict for outcome in outcomes]
    if len(names) > 1 and not as_json:
        counts = [f"{verdicts.count(each)} {each}" for each in common.STATUS if each in verdicts]
        print(f"\n{len(names)} sources: {', '.join(counts)}")
    if junit:
        from nnbuild.files.disk import replacing
        from nnbuild.views.junit import junit as as_junit

        with replacing(junit) as file:
            file.write(as_junit(outcomes, times))
    raise common.exit_for(verdicts)
