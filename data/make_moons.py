"""Write moons.train and moons.test beside this script: two noisy, interlocking half circles."""

from pathlib import Path

import numpy as np

ROWS, NOISE = 1000, 0.15

rng = np.random.default_rng(0)
for name in ("moons.train", "moons.test"):
    labels = rng.permutation(np.resize([1, -1], ROWS))
    angles = rng.uniform(0, np.pi, ROWS)
    upper_moon = np.column_stack([np.cos(angles) - 0.5, np.sin(angles) - 0.25])
    points = labels[:, None] * upper_moon + rng.normal(scale=NOISE, size=(ROWS, 2))
    lines = [f"{label} 1:{x:.4f} 2:{y:.4f}\n" for label, (x, y) in zip(labels, points, strict=True)]
    Path(__file__).with_name(name).write_text("".join(lines))
