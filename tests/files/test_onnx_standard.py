"""Each operation, against the standard's own test cases and against onnxruntime."""

import re
from copy import deepcopy
from functools import cache
from importlib import import_module

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.case import node as standard

import nnbuild
from nnbuild.files.onnx.operations import choices, curves, quantised
from nnbuild.files.onnx.operations.catalogue import OPERATIONS
from nnbuild.files.onnx.reader import from_model
from tests.support import blocks
from tests.support.onnx_models import run_onnxruntime
from tests.support.random_nodes import MAKERS

LEFT_CASES = re.compile(
    r"training|scatter.*(add|mul|max|min|mean|duplicate)|resize_(?!upsample_scales_nearest)"
    r"|l2normalization_axis_0"
)
"""Those that are refused, as they are random or do more than move entries, and one of 0 / 0."""
# These take seconds to make, or have no case on floats.
LEFT_OUT = {"Cast", "CastLike", "Constant", "Shape", "Size", "AveragePool", "MaxPool"}
MODULES = {
    "BatchNormalization": "batchnorm",
    "ai.onnx.ml.ArrayFeatureExtractor": "ai_onnx_ml.array_feature_extractor",
}


@cache
def cases_of(name):
    """Importing a module of them makes its cases."""
    module = MODULES.get(name, name.lower())
    for spelling in (module, re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()):
        try:
            import_module(f"{standard.__name__}.{spelling}")
        except ModuleNotFoundError:
            continue
        own = (case for case in standard._NodeTestCases if "expanded" not in case.name)
        return [case for case in own if case.model.graph.node[0].op_type == name.split(".")[-1]]
    return []


def is_usable(array):
    is_float = isinstance(array, np.ndarray) and array.dtype in ("f4", "f8")
    return is_float and 0 < array.size < 5000 and np.isfinite(array).all()


def with_stored_inputs(case, first):
    proto, (inputs, _) = deepcopy(case.model), case.data_sets[0]
    for array, port in list(zip(inputs, proto.graph.input))[first:]:
        is_array = not isinstance(array, onnx.TensorProto)
        proto.graph.initializer.append(
            numpy_helper.from_array(np.asarray(array)) if is_array else array
        )
        proto.graph.initializer[-1].name = port.name
    del proto.graph.output[1:]
    return proto


def on_a_signal(case):
    network = from_model(with_stored_inputs(case, 1))
    return network(case.data_sets[0][0][0].reshape(-1, network.inputs), dtype="float64")


def on_constants(case):
    graph = (proto := with_stored_inputs(case, 0)).graph
    graph.input.append(helper.make_tensor_value_info("zero", onnx.TensorProto.DOUBLE, []))
    graph.node.append(helper.make_node("Cast", [graph.output[0].name], ["wide"], to=11))
    graph.node.append(helper.make_node("Add", ["wide", "zero"], ["last"]))
    graph.output[0].name = "last"
    return from_model(proto)([0.0])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("how", [on_a_signal, on_constants])
def test_the_cases_of_the_standard(how):
    passed = set()
    for name in sorted(OPERATIONS.keys() - LEFT_OUT):
        needs_a_signal = "." in name or name == "GroupNormalization"
        for case in () if needs_a_signal and how is on_constants else cases_of(name):
            (first, *_), (expected, *_) = case.data_sets[0]
            if is_usable(first) and is_usable(expected) and not LEFT_CASES.search(case.name):
                margin = 1e-4 * max(float(abs(expected).max()), 1)
                assert how(case).ravel() == pytest.approx(expected.ravel(), abs=margin), case.name
                passed.add(name)
    assert len(passed) > 0.7 * len(OPERATIONS)


@pytest.mark.parametrize("maker", MAKERS)
def test_random_attributes_mean_what_they_do_to_onnxruntime(maker):
    compared = 0
    for seed in range(100):
        proto = maker(rng := np.random.default_rng(seed))
        try:
            network = nnbuild.build(proto)
            points = rng.normal(size=(2, network.inputs))
            expected = run_onnxruntime(proto.SerializeToString(), points)
        except Exception as error:  # onnxruntime's errors have no common class
            assert isinstance(error, nnbuild.InputError) or "onnxruntime" in type(error).__module__
            continue
        assert network(points) == pytest.approx(expected, rel=1e-4, abs=1e-4), seed
        compared += 1
    assert compared > 70


@pytest.mark.parametrize("name", blocks.BLOCKS)
def test_an_operation_is_the_function_that_the_standard_defines(name):
    graph = blocks.Graph(rng := np.random.default_rng(0), [name], 2, "float32")
    network, points = nnbuild.build(graph.proto), 3 * rng.normal(size=(20, 2))
    expected = [float(graph(point)) for point in points]
    assert network(points, dtype="float64").ravel() == pytest.approx(expected, rel=1e-9, abs=1e-9)
    assert bool(network.curves) == (name in blocks.CURVED)


def test_the_blocks_have_every_operation_that_is_not_piecewise_linear():
    graph = blocks.Graph(np.random.default_rng(0), blocks.CURVED, 1, "float32").proto.graph
    wanted = {*choices.OPERATIONS, *curves.OPERATIONS, *quantised.OPERATIONS}
    assert wanted - {step.op_type for step in graph.node} == {"IsInf", "IsNaN", "LessOrEqual"}
