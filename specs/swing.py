"""Writes swing.csv: a simulated inertial sensor on a pendulum of 1 m that is pushed at random."""

from pathlib import Path

import numpy as np

random, gravity, step = np.random.default_rng(0), 9.81, 0.005
angle, rate, push, rows = 1.0, 0.0, 0.0, []
for tick in range(8000):
    push += -push * step / 0.3 + 0.25 * random.standard_normal()
    rate += (push - gravity * np.sin(angle) - 0.3 * rate) * step
    angle += rate * step
    if tick % 10 == 0:
        sensed = [rate**2 + gravity * np.cos(angle), push - 0.3 * rate, rate]
        noise = random.normal(0, [0.05, 0.05, 0.01])
        rows.append([tick * step, *(sensed + noise), np.sin(angle), -np.cos(angle)])
header = "t,along,across,gyro,px,pz"
np.savetxt(Path(__file__).with_suffix(".csv"), rows, "%.3f", ",", header=header, comments="")
