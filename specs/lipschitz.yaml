# The largest sum of the slopes' sizes is the Lipschitz constant, in the maximum norm of the inputs.
load: networks/controller.onnx
domain: {angle: [-1, 1], rate: [-2, 2]}
outputs: [torque]
measure: abs(diff(torque, angle)) + abs(diff(torque, rate))
