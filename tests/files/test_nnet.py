from itertools import product

import numpy as np
import pytest

from nnbuild.core.errors import InputError
from nnbuild.files.nnet import read
from tests.support.onnx_models import fractions, run_exactly, run_onnxruntime

TEXT = """\
// A comment, with 2 commas,
2,2,1,2,
2,2,1,
0,
-1.1,0.3,
2.5,0.7,
0.1,0.2,7.5,
3.0,0.7,1.3,
0.3,-0.6,
1.7,0.9,
0.1,
-0.2,
1.1,-2.3,
0.45,
"""
POINTS = list(product([-1e12, -9, -1.1, 0.01, 2.5, 4, 1e12], [-3, 0.3, 0.5, 8]))


@pytest.fixture
def load(tmp_path):
    def write_and_read(text):
        (tmp_path / "net.nnet").write_bytes(text.encode())
        return read(tmp_path / "net.nnet")

    return write_and_read


def edited(**lines):
    """TEXT with other lines, as in `edited(line5="0,0,")`."""
    numbered = enumerate(TEXT.splitlines(), start=1)
    return "".join(lines.get(f"line{number}", line) + "\n" for number, line in numbered)


def bare(values):
    hidden = fractions([[0.3, -0.6], [1.7, 0.9]]) @ values + fractions([0.1, -0.2])
    return fractions([[1.1, -2.3]]) @ np.maximum(hidden, 0) + fractions([0.45])


def whole(point, lows=(-1.1, 0.3), highs=(2.5, 0.7)):
    scaled = (fractions(np.clip(point, lows, highs)) - fractions([0.1, 0.2])) / fractions([3, 0.7])
    return list(bare(scaled) * fractions([1.3]) + fractions([7.5]))


def test_clipping_and_scaling_are_exact(load):
    network = load(TEXT)
    assert (network.widths, network.dtype) == ((2, 4, 2, 1), "float64")
    assert network.meta == {"domain": [[-1.1, 2.5], [0.3, 0.7]]}
    assert all(run_exactly(network, point) == whole(point) for point in POINTS)


@pytest.mark.parametrize(
    ("lows", "highs"),
    [
        ((-np.inf, 0.3), (np.inf, np.inf)),
        ((-np.inf, -np.inf), (-2, 0.7)),
        ((-1e10, 0.5), (1e10, 0.5)),
        ((0, 0), (0, 0)),
    ],
)
def test_unusual_limits(lows, highs, load):
    network = load(edited(line5=",".join(map(str, lows)), line6=",".join(map(str, highs))))
    assert ("domain" in network.meta) == np.isfinite([lows, highs]).all()
    assert all(run_exactly(network, point) == whole(point, lows, highs) for point in POINTS)
    assert network([0.01, 0.5])[0, 0] == pytest.approx(whole([0.01, 0.5], lows, highs)[0], 1e-13)


@pytest.mark.parametrize("limit", ["inf", "3.4028235e+38", "3.40282e38", "1.7976931348623157e308"])
def test_placeholders_are_not_limits(limit, load):
    network = load(edited(line5=f"-{limit},-{limit},", line6=f"{limit},{limit},"))
    assert (network.widths, network.meta) == ((2, 2, 1), {})


def test_the_cut_down_header(load):
    network = load(edited(line2="2", line5="0", line6="0", line7="0", line8="0,"))
    assert (network.widths, network.meta) == ((2, 2, 1), {})
    assert all(run_exactly(network, point) == list(bare(fractions(point))) for point in POINTS)


@pytest.mark.parametrize(
    "lines",
    [
        {"line3": "2,2,1,1,"},
        {"line4": "This line extraneous"},
        {
            "line5": "-1.1,0.3,9,",
            "line6": "2.5,0.7,0,",
            "line7": "0.1,0.2,4,7.5,",
            "line8": "3,0.7,0,1.3,",
        },
    ],
)
def test_the_headers_that_circulate(lines, load):
    network = load(edited(**lines))
    assert all(run_exactly(network, point) == whole(point) for point in POINTS)


def test_a_header_with_nothing_for_the_outputs_leaves_them_as_they_are(load):
    network = load(edited(line7="0,0,", line8="1,1,"))
    assert run_exactly(network, [1, 0.5]) == list(bare(fractions([1, 0.5])))


def test_a_header_may_repeat_its_scaling_for_each_output(load):
    network = load("1,1,2,2\n1,2\n0\n0\n1\n0,5,5\n1,2,2\n1\n-1\n0\n0\n")
    assert network([1]).tolist() == [[7, 3]]


def test_one_input_whose_minimum_is_zero_is_not_cut_down(load):
    network = load("1,1,1,1\n1,1\n0\n0\n1\n0,0\n1,1\n2\n0\n")
    assert network([-1, 0.25, 3]).ravel().tolist() == [0, 0.5, 2]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", "\n\n  \n"),
        TEXT.replace(",\n", "\n").rstrip(),
        TEXT.replace(",", " ,\t"),
        TEXT.replace(",", " "),
        TEXT.rstrip(),
        TEXT + "// The end, café",
    ],
)
def test_files_as_people_save_them(text, load):
    assert all(run_exactly(load(text), point) == whole(point) for point in POINTS[::5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: the file ends before the counts"),
        (edited(line2="2.5,2,1,2,"), ":2: the counts must be whole"),
        (edited(line2="1000000,2,1,2,"), ":2: too deep"),
        (edited(line2="2,3,1,2,"), ":3: the counts call for 3 input"),
        (edited(line3="2,1e15,1,"), ":3: the layer sizes must be whole"),
        (edited(line3="2,10000000,1,"), ":11: expected 2 number"),
        (edited(line5="nan,0,"), ":5: NaN"),
        (edited(line5="0,0.8,"), ":6: no number lies between the limits of input 2"),
        (edited(line7="0.1,"), ":7: expected 3 number"),
        (edited(line5="0,"), ":5: expected 2 number"),
        (edited(line3="2,2,1,2,"), ":3: expected 3 number"),
        (edited(line5="0,0,0,", line6="1,1,1,"), ":7: it is unclear whether"),
        ("1,1,2,2\n1,2\n0\n0\n1\n0,1,2\n", ":6: the outputs have different means"),
        (edited(line8="3,0,1,"), ":8: a range is zero"),
        (edited(line9="0.3,nan,"), ":9: NaN or infinity in the weights of layer 1"),
        (edited(line9="0.3,1e999,"), ":9: NaN or infinity"),
        (edited(line9="0.3,1_0,"), ":9: expected numbers"),
        (edited(line9="0.3,x,"), ":9: expected numbers"),
        (edited(line8="1e-300,1,1,", line9="1e300,1,"), "layer 2 overflows"),
        (TEXT + "1,\n", ":15: more numbers"),
    ],
)
def test_refusals(text, message, load):
    with pytest.raises(InputError, match=message):
        load(text)


def test_every_cut_is_refused(load):
    for length in range(len(TEXT) - 1):
        with pytest.raises(InputError, match=r"net\.nnet:\d+: "):
            load(TEXT[:length])


def test_acas_xu_matches_its_onnx_copy(shared_nets):
    network = read(shared_nets / "ACASXU_experimental_v2a_1_1.nnet")
    lows, highs = np.array(network.meta["domain"]).T
    points = np.random.default_rng(0).uniform(lows - 1, 1.1 * highs, size=(100, 5))
    expected = run_onnxruntime(shared_nets / "TestNetwork2.onnx", np.clip(points, lows, highs))
    assert network.widths == (5, 10, *[50] * 6, 5)
    assert network(points) == pytest.approx(expected, abs=2e-3)


def test_the_pendulum_controller(shared_nets):
    network = read(shared_nets / "single_pendulum_small_controller.nnet")
    values = network(list(product(np.linspace(1, 1.2, 20), np.linspace(0, 0.2, 20))))
    assert network.widths == (2, 25, 25, 1)
    assert (values.min(), values.max()) == pytest.approx((-0.780583, -0.543985), abs=1e-6)
