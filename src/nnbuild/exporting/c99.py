"""One C99 file: the network's distinct neurons as tables, and one loop over them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from nnbuild.errors import InputError, brief
from nnbuild.exporting.candidates import Ordered
from nnbuild.exporting.job import Files, Job, encoded

CANDIDATE = Ordered
_MAX_TERMS, _MAX_STACK = 5_000_000, 1 << 20

# Keywords, and the library functions that compilers know even with no header.
_TAKEN = re.compile(
    r"""auto|bool|break|case|char|const|continue|default|do|double|else|enum|extern|false|float|for
    |goto|if|inline|int|long|register|restrict|return|short|signed|sizeof|static|struct|switch|true
    |typedef|typeof|union|unsigned|void|volatile|while|asm|main|linux|unix
    |(c?(a?(cos|sin|tan)h?|exp|log|pow|sqrt)|atan2|exp(2|10|m1)|log(2|10|1p|b)|ilogb|frexp|ldexp|modf
    |scalbl?n|cbrt|hypot|erfc?|[lt]?gamma|ceil|floor|nearbyint|l{0,2}(rint|round)|trunc|remainder
    |remquo|copysign|nan|next(after|toward)|f(abs|mod|dim|max|min|ma)|c(abs|arg|imag|proj|real)|conj
    |sincos|[jy][01n])[fl]?|(l{0,2}|imax)abs|abort|exit|free|(m|c|re)alloc|index|v?(f|s|sn)?(print|scan)f
    |f?put[cs]|putchar|fwrite|mem(chr|cmp|cpy|move|set)|str(n?(cat|cmp|cpy)|r?chr|c?spn|len|str|pbrk|ftime)
    |isw?(alnum|alpha|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit)|is(inf|nan)
    |tow?(lower|upper)|signbit""",
    re.VERBOSE,
)

_FUNCTION = """
void {name}(const {T} *x, {T} *y);

void {name}(const {T} *x, {T} *y)
{{
    {T} value[{slots}] = {{0}};
    unsigned long i, term = 0;
    for (i = 0; i < {inputs}; i++)
        value[{name}_slot[i]] = x[i];
    for (i = 0; i < {units}; i++) {{
        {T} sum = 0;
        for (; term < {name}_end[i]; term++) {{
            /* volatile rounds the product, so fused multiply-add cannot change the result. */
            volatile {T} product = {name}_weight[term] * value[{name}_source[term]];
            sum += product;
        }}
        sum += {name}_bias[i];
        value[{name}_slot[{inputs} + i]] = i + {outputs} < {units} && sum < 0 ? 0 : sum;
    }}
    for (i = 0; i < {outputs}; i++)
        y[i] = value[{name}_slot[{first_output} + i]];
}}"""


def require_name(path: Path) -> None:
    """The file's name is the function's."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", path.stem):
        cause = "is not a name for a C function; use a letter, then letters, digits and _"
        raise InputError(f"'{brief(path.stem)}' {cause}", str(path))
    if _TAKEN.fullmatch(path.stem):
        raise InputError(f"C already has '{path.stem}'; try {path.stem}_net.c", str(path))


def files(job: Job) -> Files:
    program = job.network.program
    stack = (int(program.slots.max()) + 1) * np.dtype(job.network.dtype).itemsize
    if len(program.weights) > _MAX_TERMS or stack > _MAX_STACK:
        raise InputError(
            f"too large for C: {len(program.weights):,} weights and {stack:,} bytes of stack, "
            f"where the limits are {_MAX_TERMS:,} and {_MAX_STACK:,}"
        )
    return {job.path: encoded(_lines(job, stack))}


def _lines(job: Job, stack: int) -> Iterator[str]:
    name, program = job.path.stem, job.network.program
    real, suffix = ("float", "f") if job.network.dtype == "float32" else ("double", "")
    # A line comment is ended by a line end alone, unless a trigraph spells a backslash.
    yield from (f"// {line.replace('?', '_')}" for line in job.heading)
    yield f"// Reads {program.inputs} input(s) from x and writes {program.outputs} output(s) to y."
    yield f"// It is reentrant, and keeps {stack:,} bytes on the stack.\n"
    yield "#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)"
    yield '#error "fast math reorders sums, and the guarantee rests on their order"\n#endif'
    for table, reals in (("weight", program.weights), ("bias", program.bias)):
        spelled = [re.sub(r"\.?0*p", "p", each.hex()) + suffix for each in reals.tolist()]
        yield from _table(f"{real} {name}_{table}", spelled, 4)
    for table, indices in (
        ("source", program.slots[program.sources]),
        ("end", program.starts[1:]),
        ("slot", program.slots),
    ):
        kind = "unsigned short" if indices.max(initial=0) < 1 << 16 else "unsigned long"
        yield from _table(f"{kind} {name}_{table}", [*map(str, indices.tolist())], 12)
    yield _FUNCTION.format(
        name=name,
        T=real,
        slots=program.slots.max() + 1,
        inputs=program.inputs,
        outputs=program.outputs,
        units=len(program.bias),
        first_output=program.inputs + program.hidden,
    )


def _table(declared: str, entries: Sequence[str], in_a_line: int) -> Iterator[str]:
    entries = entries or ["0"]  # C has no empty arrays
    yield f"\nstatic const {declared}[{len(entries)}] = {{"
    for start in range(0, len(entries), in_a_line):
        yield "    " + ", ".join(entries[start : start + in_a_line]) + ","
    yield "};"
