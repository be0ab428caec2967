# The controller with its weights rounded to 8 bits, against the original.
load: networks/controller_int8.onnx
against: networks/controller.onnx
domain: {angle: [-1, 1], rate: [-2, 2]}
tol: 0.03
