"""Networks with skips and curved units run as mpmath says, and alike in every kernel."""

import numpy as np
import pytest
from mpmath import mp

from nnbuild.core.layer import Layer
from nnbuild.core.network import Network
from nnbuild.core.number_formats import FORMATS
from nnbuild.core.operations import DEFINITIONS
from nnbuild.core.steps import Step
from nnbuild.run.sparse import evaluate_twofold
from nnbuild.run.stepwise import run_steps
from tests.support.unit_graphs import PARTIAL, TOTAL, random_network, single, values

UNARY = [name for name in (*TOTAL, *PARTIAL, "exp") if name != "product"]


def test_the_oracle_knows_every_operation():
    assert {*UNARY, "product"} == set(DEFINITIONS)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", UNARY)
def test_each_is_right_to_a_few_last_bits(name, dtype):
    rng, kind = np.random.default_rng(0), FORMATS[dtype]
    x = np.r_[rng.normal(0, 3, 150), 10 ** rng.uniform(-15, 3, 60), 0.5, 1.5, 2.5, 1e18]
    x = np.abs(x) if name in PARTIAL else np.r_[x, -x[150:], 0]
    x = x.astype(dtype).astype(float)
    network = single(name, 1.25 if name == "power" else 0.0)
    for point, found in zip(x, network(x, dtype=dtype)[:, 0]):
        (true,) = values(network, [point])
        if abs(true) > kind.largest:
            assert found == np.inf
            continue
        # The tails of the gates, and elu near 0, are right only as a difference from 1 is.
        floor = 1.0 if name in ("gelu", "gelu_tanh", "elu") else 1e20 * kind.tiny
        assert abs(mp.mpf(found) - true) <= 8 * kind.unit * max(abs(true), floor), point


def test_units_with_one_sum_and_two_operations_are_not_twins():
    steps = [single(name).steps[0] for name in ("sin", "relu")]
    network = Network((*steps, Step((1, 2), Layer.from_dense([[1, 1]]))))
    assert network(np.full(500, -1.0)) == pytest.approx(np.full((500, 1), np.sin(-1)))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_graph_gives_the_same_in_each_kernel_and_batch(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, inputs := int(rng.integers(1, 4)), widest=rng.choice([4, 40]))
    points = rng.uniform(-1, 1, (300, inputs))
    true = np.array([values(network, point) for point in points[:3]], float)
    leading = evaluate_twofold(network.program, points)[0]
    for found in (network(points), leading, run_steps(network.steps, points)):
        assert found[:3] == pytest.approx(true, rel=1e-9, abs=1e-9)
    for dtype in ("float32", "float64"):
        together = network(points, dtype=dtype)
        assert np.array_equal(network(points[:1], dtype=dtype), together[:1])
        assert np.array_equal(network(points[:7], dtype=dtype), together[:7])
