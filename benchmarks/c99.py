"""`export -o gelu.c --dtype float32` of GELU on [-5, 5] with `max_depth: 2`, compiled by `cc -O2`, on
a million random inputs. The peer is the usual formula with the C library's erff, which has no
proved error.
"""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import nnbuild
from benchmarks.table import Row, Timing

_MAIN = r"""
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#define COUNT 1000000
void gelu(const float *x, float *y);
static void usual(const float *x, float *y) { *y = 0.5f * *x * (1 + erff(0.70710678f * *x)); }
static float x[COUNT], y[COUNT];

static double best(void (*volatile run)(const float *, float *))
{
    double least = 1e9;
    for (int trial = 0; trial < 7; trial++) {
        clock_t start = clock();
        for (int i = 0; i < COUNT; i++)
            run(x + i, y + i);
        least = fmin(least, (double)(clock() - start) / CLOCKS_PER_SEC);
    }
    return least;
}

int main(void)
{
    for (int i = 0; i < COUNT; i++)
        x[i] = 10.0 * rand() / RAND_MAX - 5;
    double theirs = best(usual), ours = best(gelu), worst = 0;
    for (int i = 0; i < COUNT; i++)
        worst = fmax(worst, fabs(y[i] - 0.5 * x[i] * erfc(-x[i] / sqrt(2))));
    printf("%g %g %g", ours, theirs, worst);
}
"""


def rows(scratch: Path) -> Iterator[Row]:
    if not (compiler := shutil.which("cc")):
        yield Row("GELU", None, note="there is no C compiler")
        return
    (scratch / "main.c").write_text(_MAIN)
    for tol in ("1e-3", "1e-5", "1e-6"):
        spec = f"approx: {{f: gelu(x), domain: [-5, 5], tol: {tol}, max_depth: 2}}"
        exported = nnbuild.export(spec, scratch / "gelu.c", dtype="float32")
        subprocess.run([compiler, "-O2", "main.c", "gelu.c", "-lm"], cwd=scratch, check=True)
        ours, theirs, worst = map(float, subprocess.check_output(scratch / "a.out").split())
        fault = f"is off by {worst:g}" * (worst > float(tol)) + " ".join(exported.warnings)
        work = f"proved within {tol}: {dict(exported.findings)['layout']}"
        yield Row(work, Timing(ours, fault=fault), {"erff": Timing(theirs)}, speedup=2)
