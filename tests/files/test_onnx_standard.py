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
from nnbuild.files.onnx.operations.catalogue import OPERATIONS
from nnbuild.files.onnx.reader import from_model
from tests.support.onnx_models import run_onnxruntime
from tests.support.random_nodes import MAKERS

NOT_READ = re.compile(
    r"training|scatter.*(add|mul|max|min|mean|duplicate)|gathernd_selected_kv"
    r"|resize_(?!upsample_scales_nearest)"
)
"""The cases that are refused, as they are random or do more than move entries."""
# These take seconds to make, or have no case on floats.
LEFT_OUT = {"Cast", "CastLike", "Constant", "Shape", "Size", "AveragePool", "MaxPool"}
MODULES = {
    "BatchNormalization": "batchnorm",
    "ai.onnx.ml.ArrayFeatureExtractor": "ai_onnx_ml.array_feature_extractor",
    **dict.fromkeys(["GatherElements", "ScatterElements"]),
}


@cache
def cases_of(name):
    """Importing a module of them makes its cases."""
    module = MODULES.get(name) or name.lower()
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
        for case in cases_of(name) if how is on_a_signal or "." not in name else ():
            (first, *_), (expected, *_) = case.data_sets[0]
            if is_usable(first) and is_usable(expected) and not NOT_READ.search(case.name):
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
            network = from_model(proto)
            points = rng.normal(size=(2, network.inputs))
            expected = run_onnxruntime(proto.SerializeToString(), points)
        except Exception as error:  # onnxruntime's errors have no common class
            assert isinstance(error, nnbuild.InputError) or "onnxruntime" in type(error).__module__
            continue
        assert network(points) == pytest.approx(expected, rel=1e-4, abs=1e-4), seed
        compared += 1
    assert compared > 70
