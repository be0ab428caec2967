import numpy as np
import pytest

from nnbuild.core.errors import InputError
from nnbuild.make import calculus
from nnbuild.run.sparse import Evaluator


def random_network(rng, *widths):
    return calculus.chain(
        *(
            calculus.affine(rng.normal(size=(outputs, inputs)), rng.normal(size=outputs))
            for inputs, outputs in zip(widths, widths[1:])
        )
    )


def dense_run(network, points):
    for layer in network.layers:
        result = points @ layer.dense().T + layer.bias
        points = np.maximum(result, 0)
    return result


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 1000])
def test_running_agrees_with_dense_algebra_and_ignores_the_batch(rng, count):
    network = calculus.pad(random_network(rng, 3, 7, 5, 2), 6)
    points = rng.normal(size=(count, 3))
    values = network(points)
    np.testing.assert_allclose(values, dense_run(network, points), atol=1e-12)
    assert all((network(point) == value).all() for point, value in zip(points[:70], values))


def test_compose_merges_the_layers_that_meet(rng):
    outer, inner = random_network(rng, 2, 5, 1), random_network(rng, 3, 4, 4, 2)
    both = calculus.compose(outer, inner)
    points = rng.normal(size=(20, 3))
    assert both.widths == (3, 4, 4, 5, 1)
    np.testing.assert_allclose(both(points), outer(inner(points)), atol=1e-12)


def test_stack_and_add_pad_on_the_output_side(rng):
    short, long = random_network(rng, 2, 3, 1), random_network(rng, 2, 4, 4, 4, 1)
    points = rng.normal(size=(20, 2))
    stacked, added = calculus.stack(short, long), calculus.add(short, calculus.scale(-2, long))
    assert stacked.widths == (4, 7, 6, 6, 2)
    assert added.widths == (2, 7, 6, 6, 1)
    expected = np.hstack([short(points), long(-points)])
    np.testing.assert_allclose(stacked(np.hstack([points, -points])), expected, atol=1e-12)
    np.testing.assert_allclose(added(points), short(points) - 2 * long(points), atol=1e-12)


def test_twins_and_tunnels_cost_nothing_to_run(rng):
    network = random_network(rng, 1, 5, 1)
    assert calculus.pad(calculus.add(network, network), 40).program.hidden == 5 + 2


@pytest.mark.parametrize("points", [[[1.0]], [[1.0, np.nan]], [["a", "b"]], [[[1.0, 2.0]]]])
def test_bad_points_are_refused(rng, points):
    with pytest.raises(InputError):
        random_network(rng, 2, 1)(points)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("widths", [(1, 32, 32, 1), (130, 200, 70, 3)])
def test_the_dense_and_sparse_kernels_agree_to_the_last_bit(rng, widths, dtype):
    network, points = random_network(rng, *widths), rng.normal(size=(7, widths[0]))
    assert np.array_equal(network(points, dtype=dtype), Evaluator(network.program, dtype)(points))
