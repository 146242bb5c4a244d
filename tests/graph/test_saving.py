import jax
import numpy as np
import pytest

import minigrad as mg
from tests.support import assert_close, both_ways

W = np.random.default_rng(0).normal(size=(3, 3)) / 3 + np.eye(3)


def layer(w, h):
    return mg.sin(mg.linalg.solve(w, mg.nn.softmax(mg.tanh(w @ h))))


def looped(w, h):
    return mg.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, layer(w, s[1])), (0, h))[1]


HOLDERS = {
    "jit": mg.jit(layer),
    "cond": lambda w, h: mg.cond(h[0] > 0, lambda: layer(w, h), lambda: mg.exp(h @ w)),
    "scan": lambda w, h: mg.scan(lambda c, x: (layer(w, c + x),) * 2, h, w)[1],
    "while_loop": looped,
}


@pytest.mark.parametrize("name", HOLDERS)
def test_higher_orders_pass_through_what_is_saved(name):
    def f(w):
        return mg.sum(HOLDERS[name](w, w[0]) ** 2) + mg.sum(HOLDERS[name](w, -w[0]))

    def derivatives(w):
        return mg.jvp(mg.grad(f), (w,), (W.T,)), mg.grad(lambda w: mg.sum(mg.grad(f)(w) * W.T))(w)

    with mg.disable_jit():
        right = derivatives(W)
    assert_close(derivatives(W), right, atol=1e-12)


@pytest.mark.parametrize(
    ("hold", "products"),
    [
        (mg.jit, 2),
        (lambda f: lambda h: mg.cond(h[0] > 0, f, mg.negative, h), 2),
        (lambda f: lambda h: mg.scan(lambda c, _: (f(c), None), h, length=4)[0], 2),
        (mg.checkpoint, 3),
    ],
    ids=["jit", "cond", "scan", "checkpoint"],
)
def test_only_a_checkpoint_repeats_a_matrix_product(hold, products):
    h = mg.ones(3)
    with mg.Tape(h) as tape:
        y = mg.sum(hold(lambda h: mg.sin(W @ h))(h))
        tape.gradient(y, h)
    bodies = [value for node in tape.nodes for value in node.params.values()]
    steps = [step for body in bodies for step in getattr(body, "steps", ())]
    assert sum(step.op.name in ("matmul", "einsum") for step in steps) == products


def test_a_loop_saves_no_result_that_dwarfs_its_carry():
    wide, h = np.ones((1000, 3)), mg.ones(3)
    with mg.Tape(h) as tape:
        mg.scan(lambda c, _: (c * mg.mean(mg.sin(wide @ c)), None), h, length=50)
    assert tape.nbytes < wide.nbytes + 50 * 1000


@both_ways
def test_zeros_saved_for_the_other_branch_poison_nothing(run):
    def f(a):
        return mg.cond(a[0, 0] > 0, lambda: mg.log(mg.linalg.det(a)), lambda: mg.sum(a @ a))

    batch = np.stack([W, -W])
    right = np.stack([np.linalg.inv(W).T, jax.grad(lambda a: (a @ a).sum())(-W)])
    assert_close(run(mg.vmap(mg.grad(f)))(batch), right)
    assert_close(run(mg.grad(lambda batch: mg.vmap(f)(batch).sum()))(batch), right)
