# A controller for an upright pendulum never asks too much of its motor, and pushes back on a fall.
load: networks/controller.onnx
domain: {angle: [-1, 1], rate: [-2, 2]}
outputs: [torque]
prove:
  - abs(torque) <= 2.05
  - angle < 0.1 or rate < 0 or torque < 0
