# V falls along every motion of the controlled pendulum, outside a small ball around its rest.
let:
  V: 2*angle^2 + angle*rate + rate^2
  acceleration: sin(angle) + torque
load: networks/balancer.onnx
domain: {angle: [-1, 1], rate: [-2, 2]}
outputs: [torque]
assume: angle^2 + rate^2 >= 0.01^2
prove: diff(V, angle)*rate + diff(V, rate)*acceleration <= -0.1*V
