# The largest length of the gradient is the Lipschitz constant, in the Euclidean norm.
load: networks/controller.onnx
domain: {angle: [-1, 1], rate: [-2, 2]}
outputs: [torque]
measure: sqrt(diff(torque, angle)^2 + diff(torque, rate)^2)
