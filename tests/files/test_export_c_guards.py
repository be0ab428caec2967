"""A C export compiles only with the arithmetic that it is proved for, and under a free name."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import nnbuild
from nnbuild.files.c.names import is_taken

STRICT = "-std=c99 -pedantic -Wall -Wextra -Wundef -Werror"
FAST = [
    "-ffast-math",
    "-Ofast",
    "-ffinite-math-only",
    "-funsafe-math-optimizations",
    "-fassociative-math -fno-signed-zeros -fno-trapping-math",
]
ALLOWED = ["-O0", "-O3 -ffp-contract=fast", "-O2 -std=gnu11", "-fno-math-errno -fno-trapping-math"]
X86 = "--target=x86_64-linux-gnu"


@pytest.fixture(scope="module", params=["float64", "float32"])
def exported(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("c") / "net.c"
    nnbuild.export("approx: {f: sin(x), tol: 1e-2}", path, dtype=request.param)
    return path, request.param


def complaints(path, command):
    """None if it compiles. Skips where the compiler or one of its options is absent."""

    def run(file):
        line = [*command.split(), "-S", file, "-o", path.with_suffix(".s")]
        return subprocess.run(line, capture_output=True, text=True)

    (plain := path.with_name("plain.c")).write_text("int plain;\n")
    if not shutil.which(command.split()[0]) or run(plain).returncode:
        pytest.skip(f"{command} is not available")
    done = run(path)
    return done.stderr if done.returncode else None


@pytest.mark.parametrize(
    "command",
    [
        *(f"{compiler} {STRICT} {flags}" for compiler in ("gcc", "clang") for flags in ALLOWED),
        f"gcc {STRICT} -m32 -msse2 -mfpmath=sse",
        "gcc -march=sapphirerapids",  # where FLT_EVAL_METHOD is 16, which widens neither type
        f"clang {STRICT} --target=aarch64-linux-gnu",
        f"clang {STRICT} --target=thumbv6m-none-eabi",
    ],
)
def test_it_compiles_cleanly_with_ieee_arithmetic(exported, command):
    assert complaints(exported[0], command) is None


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        *((f"{cc} {flags}", "fast.math") for cc in ("gcc", f"clang {X86}") for flags in FAST),
        (f"clang {X86} -freciprocal-math", "fast math"),
        # As in GCC before 12, which has no macros for them.
        (
            "gcc -funsafe-math-optimizations"
            " -U__ASSOCIATIVE_MATH__ -U__RECIPROCAL_MATH__ -U__NO_SIGNED_ZEROS__",
            "fast_math",
        ),
        ("gcc -mfpmath=387", "excess precision"),
        ("gcc -mfpmath=both", "excess precision"),
        ("gcc -std=c99 -mfpmath=387 -U__FLT_EVAL_METHOD__", "excess_precision"),
        ("clang --target=i386-linux-gnu -march=pentium3", "excess precision"),
    ],
)
def test_it_does_not_compile_with_other_arithmetic(exported, command, cause):
    assert re.search(cause, complaints(exported[0], command) or "")


@pytest.mark.parametrize(
    "command",
    ["gcc -Werror -fsingle-precision-constant", "gcc -Ddouble=float", "avr-gcc -std=c99"],
)
def test_a_short_double_stops_only_the_file_that_needs_it(exported, command):
    path, dtype = exported
    said = complaints(path, command)
    assert "needs_full_precision" in said if dtype == "float64" else said is None


@pytest.mark.parametrize(
    "name",
    [
        *("time", "div", "signal", "rand", "qsort", "clock", "exp", "tanhf", "cpowl", "wcslen"),
        *("read", "select", "random", "link", "y1", "times", "index", "getline", "pthread_create"),
        *("rsqrt", "sinpif", "expf32", "logd64", "strlcpy", "finite", "gets", "int", "main"),
        *("errno", "stdin", "assert", "complex", "xor", "size_t", "I", "EOF", "NAN", "M_PI"),
    ],
)
def test_a_name_that_c_or_posix_has_is_refused_with_one_that_is_free(run, name):
    assert f"try {name}_net.c" in run("export", "nrm: {d: 1}", "-o", f"{name}.c").refusal()
    assert not is_taken(f"{name}_net") and not Path(f"{name}.c").exists()


def test_the_names_that_people_give_networks_are_free():
    names = "gelu GELU Exp sigmoid relu step net model f x square fast_exp erf32 sin2 f_t strain"
    assert not [name for name in names.split() if is_taken(name)]


def test_each_function_in_this_machines_standard_headers_is_taken(tmp_path):
    headers = (
        "complex ctype dirent fcntl fenv glob inttypes locale math netdb poll pthread pwd regex "
        "sched search setjmp signal stdio stdlib string strings sys/mman sys/socket sys/stat "
        "sys/time sys/wait termios time unistd wchar wctype"
    )
    source, listing = tmp_path / "all.c", tmp_path / "declared.txt"
    source.write_text("".join(f"#include <{name}.h>\n" for name in headers.split()))
    if complaints(source, f"gcc -std=c11 -D_XOPEN_SOURCE=700 -aux-info {listing}"):
        pytest.skip("the headers of POSIX are absent")
    declared = re.findall(r"(?m)^/\*.*?\*/ extern [^(]*?\b([a-z]\w*) \((?!\*)", listing.read_text())
    assert len(declared) > 500
    assert not [name for name in declared if not is_taken(name)]
