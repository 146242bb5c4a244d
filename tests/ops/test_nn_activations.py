"""Activations, softmax and the losses: tails, seams, infinities and bad labels."""

import math

import jax
import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from tests.support import assert_close, both_ways

INF, NAN = np.inf, np.nan
TINY = math.exp(-40)


def slope(f):
    return mg.grad(lambda x: mg.sum(f(x)))


def derivatives(f):
    """An elementwise function's value, its slope in both modes, and its second derivative."""
    return lambda x: (f(x), slope(f)(x), mg.jvp(f, (x,), (mg.ones_like(x),))[1], slope(slope(f))(x))


def normal_density(x):
    return math.exp(-x * x / 2) / math.sqrt(2 * math.pi)


# Each row is x, then the value and two derivatives there.
POINTS = {
    "sigmoid": (
        nn.sigmoid,
        [(40, 1, TINY, -TINY), (-40, TINY, TINY, TINY), (0, 0.5, 0.25, 0), (-INF, 0, 0, 0)],
    ),
    "softplus": (
        nn.softplus,
        [(40, 40, 1, TINY), (-40, TINY, TINY, TINY), (0, math.log(2), 0.5, 0.25), (1e3, 1e3, 1, 0)],
    ),
    "log_sigmoid": (
        nn.log_sigmoid,
        [(40, -TINY, TINY, -TINY), (-40, -40, 1, -TINY), (0, -math.log(2), 0.5, -0.25)],
    ),
    "elu": (
        nn.elu,
        [(-40, -1, TINY, TINY), (-1e-20, -1e-20, 1, 1), (0, 0, 1, 1), (1e3, 1e3, 1, 0)],
    ),
    "silu": (
        nn.silu,
        [(-40, -40 * TINY, -39 * TINY, -38 * TINY), (0, 0, 0.5, 0.5), (-INF, 0, 0, 0)],
    ),
    "soft_sign": (nn.soft_sign, [(1e20, 1, 1e-40, -2e-60), (-INF, -1, 0, 0)]),
    "gelu": (
        nn.gelu,
        [(0, 0, 0.5, math.sqrt(2 / math.pi)), (1e200, 1e200, 1, 0), (-INF, 0, 0, 0)],
    ),
    "exact gelu": (
        lambda x: nn.gelu(x, approximate=False),
        [
            (
                -20,
                -10 * math.erfc(20 / math.sqrt(2)),
                math.erfc(20 / math.sqrt(2)) / 2 - 20 * normal_density(20),
                -398 * normal_density(20),
            ),
            (INF, INF, 1, 0),
        ],
    ),
    "relu": (nn.relu, [(0, 0, 0, 0), (-INF, 0, 0, 0), (2, 2, 1, 0)]),
    "relu6": (nn.relu6, [(0, 0, 0, 0), (6, 6, 0, 0), (2, 2, 1, 0)]),
    "leaky_relu": (nn.leaky_relu, [(0, 0, 1, 0), (-1, -0.01, 0.01, 0)]),
    "sigmoid_cross_entropy": (
        lambda x: nn.sigmoid_cross_entropy(x, mg.ones_like(x)),
        [(40, TINY, -TINY, TINY), (0, math.log(2), -0.5, 0.25), (INF, 0, 0, 0), (-1e3, 1e3, -1, 0)],
    ),
}


@both_ways
@pytest.mark.parametrize(("f", "rows"), POINTS.values(), ids=POINTS)
def test_tails_seams_and_kinks(run, f, rows):
    x, value, first, second = np.resize(np.array(rows, float), (4, 4)).T
    assert_close(run(derivatives(f))(x), (value, first, first, second))


def test_activations_are_those_of_jax():
    names = "relu relu6 leaky_relu elu selu gelu silu sigmoid log_sigmoid softplus soft_sign"
    every = lambda module: lambda x: [getattr(module, name)(x) for name in names.split()]
    x = np.arange(-3, 8, 2)
    assert_close(mg.jit(every(nn))(x), jax.jit(every(jax.nn))(x * 1.0))
    for f in (nn.relu, nn.softplus):
        with pytest.raises(mg.ShapeError, match="real numbers"):
            f(1j)


@both_ways
def test_what_relu_drops_is_unused_and_its_nan_is_not(run):
    gradient = run(slope(lambda x: nn.relu(mg.log(x))))(np.array([0.0, 2.0, NAN]))
    assert_close(gradient, [0, 0.5, NAN])


@both_ways
def test_a_nearly_certain_class_keeps_its_gradient(run):
    x, first = np.array([40.0, 0.0, -INF]), np.array([1.0, 0.0, 0.0])
    functions = [
        lambda x: nn.softmax(x)[0],
        lambda x: nn.log_softmax(x)[0],
        lambda x: -nn.softmax_cross_entropy(x, first),
        lambda x: -nn.sparse_softmax_cross_entropy(x, 0),
    ]
    step = np.array([1.0, -1.0, 0.0])
    for f, value in zip(functions, [1, -TINY, -TINY, -TINY], strict=True):
        modes = lambda x, f=f: (*mg.jvp(f, (x,), (first,)), mg.grad(f)(x), mg.hvp(f, x, first))
        assert_close(run(modes)(x), (value, TINY, TINY * step, -TINY * step))


@both_ways
def test_unused_rows_do_not_poison_the_gradient(run):
    x = np.array([[0.0, 0.0], [-INF, -INF], [NAN, 1.0]])
    labels = np.array([[1.0, 0.0]] * 3)

    def f(x):
        x = x * 1.0
        losses = nn.softmax_cross_entropy(x, labels) + nn.sparse_softmax_cross_entropy(x, [0] * 3)
        return nn.softmax(x)[0, 0] + nn.log_softmax(x.T, 0)[0, 0] - losses[0]

    assert_close(run(mg.grad(f))(x), [[1.75, -1.75], [0, 0], [0, 0]])


@both_ways
def test_softmax_where(run):
    x, keep = np.array([[0.0, NAN, 0.0], [1.0, 2.0, 3.0]]), np.array([[1, 0, 1], [0, 0, 0]]) == 1

    def f(x):
        p = lambda x: nn.softmax(x, where=keep)
        return p(x), nn.log_softmax(x, where=keep), slope(lambda x: p(x)[:, 0])(x)

    p = np.array([[0.5, 0, 0.5], [0, 0, 0]])
    log_p = np.where(keep, math.log(0.5), -INF)
    assert_close(run(f)(x), (p, log_p, [[0.25, 0, -0.25], [0, 0, 0]]))


def test_cross_entropies_along_another_axis():
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(2, 3, 4)), rng.integers(0, 3, (2, 4)).astype(np.uint8)
    rows = jax.nn.one_hot(labels, 3, axis=1)
    right = jax.jit(jax.value_and_grad(lambda x: -(rows * jax.nn.log_softmax(x, 1)).sum()))(x)
    for f in (
        lambda x: nn.sparse_softmax_cross_entropy(x, labels, axis=1).sum(),
        lambda x: nn.softmax_cross_entropy(x, nn.one_hot(labels, 3, axis=1), axis=-2).sum(),
    ):
        assert_close(mg.jit(mg.value_and_grad(f))(x), right)


@both_ways
@pytest.mark.parametrize("label", [3, -1])
def test_label_out_of_range(run, label):
    x, labels = np.zeros((2, 3)), np.array([0, label])
    for f in (
        mg.grad(lambda x, labels: nn.sparse_softmax_cross_entropy(x, labels).sum()),
        mg.vmap(nn.sparse_softmax_cross_entropy),
        lambda x, labels: nn.one_hot(labels, 3),
    ):
        with pytest.raises(IndexError, match=f"label {label} is out of range.*below 3"):
            run(f)(x, labels)


@pytest.mark.parametrize(
    ("loss", "logits", "labels", "message"),
    [
        (nn.softmax_cross_entropy, (3, 3), np.zeros(3, int), "use sparse_softmax_cross_entropy"),
        (nn.softmax_cross_entropy, (2, 3), np.zeros((1, 3)), "shape of the logits"),
        (nn.sparse_softmax_cross_entropy, (2, 3), np.zeros((2, 3)), "use softmax_cross_entropy"),
        (nn.sparse_softmax_cross_entropy, (2, 3), np.zeros((2, 1), int), r"have shape \(2,\)"),
        (nn.sparse_softmax_cross_entropy, (2, 3), np.zeros(2), "must be an integer"),
        (nn.sigmoid_cross_entropy, (2, 1), np.zeros(2), "never broadcast"),
    ],
)
def test_labels_are_never_broadcast(loss, logits, labels, message):
    with pytest.raises(mg.ShapeError, match=message):
        loss(np.zeros(logits), labels)


def test_losses_of_an_unknown_or_empty_batch():
    with mg.Graph() as graph:
        x, p = mg.placeholder((None, 2), name="x"), mg.placeholder((None, 2), name="p")
        labels = mg.placeholder((None,), dtype=int, name="labels")
        total = nn.sparse_softmax_cross_entropy(x, labels) + nn.softmax_cross_entropy(x, p)
        gradient = mg.gradients(total.sum() + nn.sigmoid_cross_entropy(x, p).sum(), x)
    for n in (3, 0):
        feeds = {x: np.zeros((n, 2)), p: np.tile([1.0, 0.0], (n, 1)), labels: np.zeros(n, int)}
        assert_close(graph.run(gradient, feeds), np.tile([-1.5, 1.5], (n, 1)))
    with pytest.raises(mg.ShapeError):
        graph.run(gradient, feeds | {p: np.zeros((1, 2))})
    assert nn.sparse_softmax_cross_entropy(np.zeros((0, 2)), []).shape == (0,)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ties_and_near_ties_for_the_lead(dtype):
    x = np.array([[0, 0, -50], [0, -1e-30, -1], [0, -1e-7, -INF], [-INF, 0, -80]], dtype)
    right = jax.nn.log_softmax(x.astype(float)).at[3, 1].set(-math.exp(-80))
    assert_close(nn.log_softmax(x), right, rtol=1e-6)
    for label in range(3):
        assert_close(nn.sparse_softmax_cross_entropy(x, [label] * 4), -right[:, label], rtol=1e-6)
