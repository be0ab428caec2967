"""The linear pieces of a network of one input, as a CSV file."""

import numpy as np

from nnbuild.files.job import Files, Job, encoded
from nnbuild.files.pieces import Table, in_pairs

CANDIDATES = (Table,)


def files(job: Job) -> Files:
    table, count = job.candidate, job.network.outputs
    assert isinstance(table, Table)
    tags = [str(i + 1) for i in range(count)] if count > 1 else [""]
    header = ["knot", "end", *(name + tag for tag in tags for name in ("slope", "intercept"))]
    lines = in_pairs(table.slopes, table.levels)
    rows = np.column_stack([table.knots[:-1], table.knots[1:], lines])
    job.evidence.lines.append(("pieces", f"{len(rows):,}"))
    return {job.path: encoded([",".join(header), *(",".join(map(repr, r)) for r in rows.tolist())])}
