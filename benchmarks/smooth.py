"""The networks are those of tests/cases/smooth, trained in PyTorch. A proof is the whole of
`nnbuild.check` on a newly loaded network. auto_LiRPA 0.7 is not run here: its times were recorded on
one core of another machine, told the answer and with no outward rounding. Evaluation is in float32;
onnxruntime runs the file's own graph, in its best batch size. The sparse network is VNN-COMP's largest
TLL, which stores its zeros; the time and the memory are those of the whole command.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

import nnbuild
from benchmarks import peers
from benchmarks.ours import evaluate, prove_error
from benchmarks.table import Row, Timing
from benchmarks.timing import command

ROOT = Path(__file__).resolve().parents[1]
SMOOTH = ROOT / "tests" / "cases" / "smooth"
TLL = ROOT.parent / "shared/data/vnncomp/tll/onnx/tllBench_n=2_N=M=64_m=1_instance_7_0.onnx.gz"
NETWORKS = [  # name, target, each input's range, the largest error found, auto_LiRPA's seconds
    ("tanh_2-32-32-1", "sin(x)*cos(y)", [-2, 2], 0.02459506, 0.36),
    ("tanh_3-32-32-32-1", "exp(-z)*sin(pi*x)*sin(pi*y)", [0, 1], 0.07164746, 1.09),
    ("relu_then_sigmoid_3-24-24-1", "exp(-x^2 - y^2 - z^2)", [-1, 1], 0.04724424, 0.69),
    ("gelu_2-32-32-1", "x*y", [-1, 1], 0.00516286, None),
    ("residual_silu_2-16-1", "sqrt(1 + x^2 + y^2)", [-2, 2], 0.02231408, None),
]


def _for_any_batch(path: Path) -> bytes:
    model = onnx.load(path)
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    return model.SerializeToString()


def rows(scratch: Path) -> Iterator[Row]:
    for name, target, side, found, baseline in NETWORKS:
        work = f"error of {name} within 1%"
        ours = prove_error(SMOOTH / f"{name}.onnx", sampled=found, target=target, domain=side)
        if baseline:
            yield Row(work, ours, {"auto_LiRPA": Timing(baseline)}, speedup=10)
        else:
            yield Row(work, ours, seconds=0.1)
    for name, _, side, *_ in NETWORKS:
        network, model = nnbuild.load(path := SMOOTH / f"{name}.onnx"), _for_any_batch(path)
        points = (
            np.random.default_rng(0).uniform(*side, (100_000, network.inputs)).astype("float32")
        )
        for work, some, sizes in (
            ("100,000 points", points, (256, 1024, 4096, len(points))),
            ("1,000 points, one at a time", points[:1000], (1,)),
        ):
            theirs = {"onnxruntime": peers.onnxruntime(network, some, sizes, model=model)}
            yield Row(f"evaluate {name} on {work}", evaluate(network, some, sizes[-1]), theirs, 1)
    work = "`nnbuild eval` of the sparse network"
    if TLL.exists():
        yield Row(work, command("eval", TLL, "--at", "0.5,0.5", least=1), peak=2e9)
    else:
        yield Row(work, None, note="no ../shared/data/vnncomp/tll")
