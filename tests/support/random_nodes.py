"""Seeded models of one ONNX operation each, with random shapes and attributes."""

import numpy as np

from tests.support.generators import pick
from tests.support.onnx_models import model, node


def _sizes(rng, count, least=1, most=4):
    return rng.integers(least, most + 1, count).tolist()


def _some(rng, **attributes):
    return {name: value for name, value in attributes.items() if rng.random() < 0.6}


def _window(rng, rank, taps):
    margins = {"pads": [int(rng.integers(count)) for count in taps * 2]}
    automatic = {"auto_pad": pick(rng, "VALID", "SAME_UPPER", "SAME_LOWER")}
    moves = _some(rng, strides=_sizes(rng, rank, 1, 3), dilations=_sizes(rng, rank, 1, 2))
    return moves | pick(rng, {}, margins, margins, automatic)


def pooling(rng):
    name, taps = (
        pick(rng, "MaxPool", "AveragePool"),
        _sizes(rng, rank := pick(rng, 1, 1, 2, 3), 1, 3),
    )
    attributes = _window(rng, rank, taps) | _some(rng, ceil_mode=1)
    attributes |= _some(rng, count_include_pad=1) if name == "AveragePool" else {}
    step = node(f"y = {name} x", kernel_shape=taps, **attributes)
    opset = pick(rng, 19, 22) if "dilations" in attributes else pick(rng, 11, 19, 22)
    return model([step], ["n", pick(rng, 1, 2), *_sizes(rng, rank, 3, 7 - rank)], opset=opset)


def convolution(rng):
    name, taps = pick(rng, "Conv", "ConvTranspose"), _sizes(rng, rank := pick(rng, 1, 1, 2), 1, 3)
    (group, ins, outs), sizes = _sizes(rng, 3, 1, 2), _sizes(rng, rank, 2, 5)
    attributes, filters = _window(rng, rank, taps), (group * outs, ins, *taps)
    if name == "ConvTranspose":
        filters, strides = (group * ins, outs, *taps), attributes.get("strides", [1] * rank)
        attributes |= _some(rng, output_padding=[int(rng.integers(step)) for step in strides])
        if rng.random() < 0.3:
            attributes["output_shape"] = (
                np.multiply(sizes, strides) + _sizes(rng, rank, -1, 1)
            ).tolist()
    step = node(f"y = {name} x w {pick(rng, 'b', '')}", group=group, **attributes)
    return model([step], ["n", group * ins, *sizes], {"w": filters, "b": (group * outs,)})


def padding(rng):
    shape, mode = (
        _sizes(rng, pick(rng, 1, 2), 3, 4),
        pick(rng, "constant", "edge", "reflect", "wrap"),
    )
    axes = rng.permutation(len(shape))[: pick(rng, 1, 2)] - len(shape)
    constants = {"pads": _sizes(rng, 2 * len(axes), pick(rng, 0, -1), 2), "c": (), "axes": axes}
    step = node(f"y = Pad x pads {pick(rng, 'c', '_')} axes", mode=mode)
    return model([step], ["n", *shape], constants, opset=19)


REDUCTIONS = ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


def reduction(rng):
    name, shape = f"Reduce{pick(rng, *REDUCTIONS)}", _sizes(rng, pick(rng, 1, 2, 3))
    axes = (
        1 + rng.permutation(len(shape))[: pick(rng, 1, 2)] - pick(rng, 0, len(shape) + 1)
    ).tolist()
    attributes, opset = _some(rng, keepdims=0), pick(rng, 11, 18)
    old, new = (
        node(f"y = {name} x", axes=axes, **attributes),
        node(f"y = {name} x axes", **attributes),
    )
    whole = node(f"y = {name} x", **attributes)
    running = node("y = CumSum x axis", **_some(rng, exclusive=1, reverse=1))
    pooled = f"y = Global{pick(rng, 'Average', 'Max')}Pool x"
    step = pick(rng, *[old if opset < 18 else new] * 4, whole, running, pooled)
    return model([step], ["n", *shape], {"axes": axes, "axis": axes[0]}, opset=opset)


def normalization(rng):
    shape = _sizes(rng, pick(rng, 1, 2, 3), 2, 3)
    constants = dict.fromkeys("sbm", (shape[0],)) | {"v": rng.uniform(0, 2, shape[0]).tolist()}
    step = node("y = BatchNormalization x s b m v", **_some(rng, epsilon=0.3, momentum=0.5))
    return model([step], ["n", *shape], constants, opset=pick(rng, 7, 9, 15))


def softmax(rng):
    shape, name = _sizes(rng, pick(rng, 1, 2), 1, 7), pick(rng, "Softmax", "LogSoftmax")
    step = node(f"y = {name} x", **_some(rng, axis=int(rng.integers(-len(shape), len(shape)) or 1)))
    return model([step], ["n", *shape], opset=pick(rng, 11, 13))


def standardization(rng):
    shape, axis = [4, *_sizes(rng, pick(rng, 1, 2), 2, 3)], pick(rng, -1, 1, 2)
    over = tuple([1, *shape][axis:])
    line, size, attributes = pick(
        rng,
        ("y = LayerNormalization x s b", over, {"axis": axis}),
        ("y = RMSNormalization x s", over, {"axis": axis}),
        ("y = GroupNormalization x s b", (4,), {"num_groups": pick(rng, 1, 2)}),
        ("y = InstanceNormalization x s b", (4,), {}),
    )
    step = node(line, epsilon=0.1, **attributes)
    return model([step], ["n", *shape], {"s": size, "b": size}, opset=23)


def einsum(rng):
    sizes = dict(zip("abCd", _sizes(rng, 4, 1, 3)))
    left, right = ("".join(rng.choice([*sizes], pick(rng, 1, 2, 3))) for _ in "lr")
    result = "".join(rng.permutation(sorted({*left, *right}))[: pick(rng, 0, 1, 2, 3)])
    terms = pick(rng, f"n{left},{right}->n{result}", f"...{left}, {right} -> ...{result}")
    constants = {"w": tuple(sizes[axis] for axis in right)}
    return model([node("y = Einsum x w", equation=terms)], ["n", *map(sizes.get, left)], constants)


def resizing(rng):
    centres = pick(rng, "asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel")
    nearest = (
        "floor" if centres == "asymmetric" else pick(rng, "round_prefer_floor", "round_prefer_ceil")
    )
    step = node("y = Resize x _ s", coordinate_transformation_mode=centres, nearest_mode=nearest)
    scales = {"s": [1.0, 1.0, *map(float, _sizes(rng, 2, 1, 7))]}
    old = pick(rng, ("Upsample", 9), ("Resize", 10))
    step, opset = pick(rng, (step, 19), (step, 19), (f"y = {old[0]} x s", old[1]))
    return model([step], ["n", 1, *_sizes(rng, 2)], scales, opset=opset)


MAKERS = [pooling, convolution, padding, reduction, normalization, einsum, resizing]
MAKERS += [softmax, standardization]
