# Near the upright position, a larger angle always gives less torque.
load: networks/controller.onnx
domain: {angle: [-1, 1], rate: [-2, 2]}
outputs: [torque]
assume: angle^2 + rate^2 <= 1
prove: diff(torque, angle) < 0
