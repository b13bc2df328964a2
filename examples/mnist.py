"""The classification experiment of Moustakides and Basioti: MNIST 4 against 9 with a 784×300×1 network.

Usage: python examples/mnist.py FILE.npz, where the file holds MNIST as x_train, y_train, x_test and y_test.
MNIST is by Yann LeCun, Corinna Cortes and Christopher Burges.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import neyman as ny

LOSSES = ["mean_square", "exponential", "cross_entropy", "hinge", "linear"]
if len(sys.argv) != 2:
    sys.exit(__doc__)
digits = np.load(sys.argv[1])
fours, nines = (digits["x_train"][digits["y_train"] == digit][:5500] for digit in (4, 9))
tested = np.isin(digits["y_test"], (4, 9))
images, is_nine = digits["x_test"][tested], digits["y_test"][tested] == 9

figure = Figure(figsize=(11, 5), layout="constrained")
for ax, loss in zip(figure.subplots(len(LOSSES)), LOSSES):
    model = ny.fit(fours, nines, learner=ny.Network((300,), activation="relu", loss=loss))
    wrong = (model.log_ratio(images) > 0) != is_nine
    missed4, missed9 = images[wrong & ~is_nine], images[wrong & is_nine]
    title = f"{loss}: {wrong.sum()} errors in {len(images):,} ({len(missed4)} fours, then {len(missed9)} nines)"
    print(title)
    ax.imshow(np.hstack([*missed4, np.zeros((28, 28)), *missed9]), cmap="gray_r")
    ax.set(xlim=(0, 28 * 32), anchor="W")
    ax.set_title(title, loc="left")
    ax.axis("off")

output = Path(__file__).parent / "output"
output.mkdir(exist_ok=True)
figure.savefig(output / "mnist.png", dpi=90)
