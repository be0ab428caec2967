"""VNN-LIB queries on either side of each output's extremes, with their proved answers."""

import csv
import io
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from nnbuild.core.digits import above, below
from nnbuild.core.errors import InputError
from nnbuild.core.formula.expression import variable
from nnbuild.core.number_formats import FLOAT64
from nnbuild.core.rational import exact, float_above, float_below, nearest
from nnbuild.files.job import Files, Job, comment, encoded
from nnbuild.files.onnx import writer
from nnbuild.proof import SAFETY, Extent, Point, Prover

_MARGINS = (5e-2, 1e-3)
"""How far a threshold lies from the extreme, as a share of the output's range."""
_RESOLVED = 1e-5
"""The least margin, by the output's size. Verifiers hold a threshold in float32, to about 1e-7."""
_MAX_OUTPUTS = 16


class _Query(NamedTuple):
    """Is there an input in the box at which `Y_output relation threshold`?"""

    output: int
    relation: str
    threshold: Decimal
    witness: Point | None

    @property
    def answer(self) -> str:
        return "unsat" if self.witness is None else "sat"


def _queries(job: Job) -> Iterator[_Query]:
    network, box = job.network, job.guarantee.box
    if box is None:
        raise InputError("queries need a domain; give one, as in --domain '[-1, 1]'")
    outputs = [variable(network.inputs + i) for i in range(min(network.outputs, _MAX_OUTPUTS))]
    job.clock.start_proof()
    aim = Extent(min(_MARGINS), 1e-12, insist=False)
    for output, sides in enumerate(Prover(network, job.clock).extremes(outputs, box, aim)):
        if any(side.bound is None for side in sides):
            raise InputError(f"no range was proved for output {output + 1}; raise --timeout")
        reached = [nearest(side.attained) for side in sides]
        # Far enough out that neither a run's rounding nor that of the threshold changes an answer.
        noise = max(2 * SAFETY * job.evidence.stray, _RESOLVED * max(map(abs, reached)))
        least = noise or min(_MARGINS)
        for margin in dict.fromkeys(max(share * sum(reached), least) for share in _MARGINS):
            for sign, relation, side in zip((1, -1), (">=", "<="), sides):
                beyond = above(float_above(side.bound + exact(margin)), 8)
                within = below(float_below(side.attained - exact(margin)), 8)
                yield _Query(output, relation, sign * Decimal(beyond) + 0, None)
                yield _Query(output, relation, sign * Decimal(within) + 0, side.witness)


def _literal(value: Decimal | float) -> str:
    """Every digit, as the answers are proved on exactly this box. The standard has no exponents."""
    spelled = f"{Decimal(value):f}"
    return spelled if "." in spelled else f"{spelled}.0"


def _lines(job: Job, query: _Query, network_name: str) -> Iterator[str]:
    said = f"Expected for {network_name}: {query.answer}, proved by nnbuild in exact arithmetic."
    yield from (f"; {line}" for line in comment(said))
    if job.layout == "v2":
        element = "{}[0,{}]".format
        yield from ("(vnnlib-version <2.0>)", "(declare-network network")
        yield f"  (declare-input X real [1,{job.network.inputs}])"
        yield f"  (declare-output Y real [1,{job.network.outputs}]))"
    else:
        element = "{}_{}".format
        yield from (f"(declare-const X_{i} Real)" for i in range(job.network.inputs))
        yield from (f"(declare-const Y_{i} Real)" for i in range(job.network.outputs))
    for i, (lo, hi) in enumerate(job.guarantee.box or ()):
        yield f"(assert (>= {element('X', i)} {_literal(lo)}))"
        yield f"(assert (<= {element('X', i)} {_literal(hi)}))"
    yield f"(assert ({query.relation} {element('Y', query.output)} {_literal(query.threshold)}))"


def files(job: Job) -> Files:
    """The first query has the name that was asked for, and the others are numbered from 2."""
    path, network, queries = job.path, job.path.with_suffix(".onnx"), list(_queries(job))
    written: Files = {}
    answers = io.StringIO()
    table = csv.writer(answers, lineterminator="\n")
    table.writerow(["network", "query", "expected", "witness"])
    for number, query in enumerate(queries, start=1):
        file = path.with_stem(f"{path.stem}-{number}") if number > 1 else path
        written[file] = encoded(_lines(job, query, network.name))
        witness = " ".join(map(repr, query.witness or ()))
        table.writerow([network.name, file.name, query.answer, witness])
    half = len(queries) // 2
    said = f"the answers to {half} sat and {half} unsat queries, for the exact weights"
    said += f" and the first {_MAX_OUTPUTS} outputs" * (job.network.outputs > _MAX_OUTPUTS)
    job.evidence.lines.append(("proved", said))
    job.evidence.lines.extend(writer.warnings(job.network))
    if job.network.dtype == FLOAT64:
        job.evidence.lines.append(("note", "Marabou's command line needs --dtype float32"))
    recorded = answers.getvalue().encode(errors="surrogateescape")
    return {network: [writer.model(job)], path.with_suffix(".answers.csv"): [recorded], **written}
