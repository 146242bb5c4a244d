"""`python docs/tools/pictures.py` draws the README's and the manual's pictures again."""

from pathlib import Path

import numpy as np

import minigrad as mg

IMAGES = Path(__file__).parents[1] / "images"


def save(ax, name):
    ax.figure.savefig(IMAGES / name, dpi=90, bbox_inches="tight", metadata={"Software": None})


def main():
    f = lambda x: mg.sum(mg.tanh(x) * x)
    x = mg.tensor([0.5, 1.0])
    save(mg.viz.plot_error(f, x), "error.png")
    wrong = mg.define_op("wrong_square", lambda x: x**2, lambda g, y, x: g * 2.001 * x)
    save(mg.viz.plot_error(wrong, 3.0), "plateau.png")
    save(mg.viz.plot_jacobian(mg.nn.softmax, np.arange(4.0)), "jacobian.png")
    with mg.Tape(x) as tape:
        y = f(x)
    mg.viz.draw(tape, target=y, names={"x": x}, direction="right").save(IMAGES / "tape.png")


if __name__ == "__main__":
    main()
