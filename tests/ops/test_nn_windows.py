"""Convolution and pooling, against plain loops and XLA's own gradients."""

import itertools

import jax
import numpy as np
import pytest
from jax import lax

import minigrad as mg
from minigrad import nn
from minigrad.ops.nn import correlation
from tests.support import assert_close, both_ways

INF, NAN = np.inf, np.nan

# Data, filter, stride, padding, dilation and groups: each way in correlation.py, and its edges.
CONVOLUTIONS = [
    ((2, 7, 6, 1), (3, 2, 1, 3), (2, 1), "SAME", (1, 2), 1),
    ((2, 9, 8, 5), (3, 2, 5, 9), (2, 3), "VALID", (1, 1), 1),
    ((1, 5, 6, 4), (2, 3, 1, 8), (1, 2), "SAME", (1, 1), 4),
    ((2, 11, 10), (3, 5, 4), (2,), [(5, 3)], (1,), 2),
    ((2, 12, 4), (3, 2, 6), (3,), "SAME", (2,), 2),
    ((1, 4, 3, 5, 2), (2, 1, 3, 2, 3), (1, 2, 2), [(1, 0), (0, 2), (1, 1)], (2, 1, 1), 1),
]


def value_and_pullback(vjp, f, g):
    def both(*args):
        y, pullback = vjp(f, *args)
        return y, *pullback(g)

    return both


@pytest.mark.parametrize(
    ("data", "kernel", "stride", "padding", "dilation", "groups"), CONVOLUTIONS
)
def test_conv_on_every_platform(data, kernel, stride, padding, dilation, groups, monkeypatch):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=data), rng.normal(size=kernel)
    axes = "XYZ"[: len(stride)]
    layout = (f"N{axes}C", f"{axes}IO", f"N{axes}C")

    def by_jax(x, w):
        return lax.conv_general_dilated(x, w, stride, padding, None, dilation, layout, groups)

    g = rng.normal(size=jax.eval_shape(by_jax, x, w).shape)
    right = jax.jit(value_and_pullback(jax.vjp, by_jax, g))(x, w)
    f = lambda x, w: nn.conv(x, w, stride, padding, dilation, groups)
    assert_close(mg.jit(value_and_pullback(mg.vjp, f, g))(x, w), right, atol=1e-12)

    # What an accelerator runs.
    monkeypatch.setattr(correlation.lax, "platform_dependent", lambda *a, cpu, default: default(*a))
    mg.clear_caches()
    assert_close(mg.jit(value_and_pullback(mg.vjp, f, g))(x, w), right, atol=1e-12)
    mg.clear_caches()


@pytest.mark.parametrize("dtype", [np.float32, np.complex128, np.int64])
def test_conv_of_other_dtypes(dtype):
    x, w = (np.arange(n) * (1 + 2j if dtype is np.complex128 else 1) for n in (7, 3))
    channels = np.ones(6, dtype)
    y = nn.conv(
        np.outer(x, channels).astype(dtype)[None], np.outer(w, channels).astype(dtype)[..., None]
    )
    assert y.dtype == dtype
    assert_close(y.numpy().ravel(), 6 * np.convolve(x, w[::-1], "valid"))


@pytest.mark.parametrize(
    ("window", "options", "length"),
    [
        (3, {}, 9),
        (1, {}, 8),
        (3, {"padding": "SAME"}, 8),
        (4, {"padding": 1}, 8),
        (3, {"lengths": (10,)}, 10),
    ],
)
def test_conv_transpose_lengths(window, options, length):
    with mg.Graph():
        y = nn.conv_transpose(mg.placeholder((1, 4, 2)), np.ones((window, 3, 2)), 2, **options)
    assert y.shape == (1, length, 3)


def pool_by_loops(x, g, window, stride, padding, mean):
    """The pooled values and the gradient, for one image of one channel."""
    pads = lax.padtype_to_pads(x.shape, window, stride, padding)
    y, gradient = np.zeros_like(g), np.zeros_like(x)
    for stop in itertools.product(*map(range, g.shape)):
        starts = [i * s - before for i, s, (before, _) in zip(stop, stride, pads, strict=True)]
        box = tuple(slice(max(a, 0), a + k) for a, k in zip(starts, window, strict=True))
        y[stop] = x[box].mean() if mean else x[box].max()
        due = np.ones(x[box].shape) if mean else x[box] == y[stop]
        gradient[box] += g[stop] * due / due.sum()
    return y, gradient


@pytest.mark.parametrize(
    ("shape", "window", "stride", "padding"),
    [
        ((5, 4), (2, 2), (2, 2), "VALID"),
        ((6, 5), (3, 3), (2, 2), "SAME"),
        ((6, 5), (4, 3), (1, 1), "SAME"),
        ((9,), (2,), (3,), "VALID"),
        ((3, 4, 3), (2, 3, 2), (1, 2, 3), "SAME"),
    ],
)
def test_ties_share_equally(shape, window, stride, padding):
    rng = np.random.default_rng(0)
    x = rng.integers(-3, -1, (2, *shape, 1)) * 1.0
    for pool in (nn.max_pool, nn.avg_pool):
        f = lambda x, pool=pool: pool(x, window, stride, padding)
        g, t = rng.normal(size=jax.eval_shape(mg.to_jax(f), x).shape), rng.normal(size=x.shape)
        modes = lambda x, f=f, g=g, t=t: (*mg.jvp(f, (x,), (t,)), *mg.vjp(f, x)[1](g))
        y, tangent, gradient = (a.numpy() for a in mg.jit(modes)(x))
        image = (1, ..., 0)
        right = pool_by_loops(x[image], g[image], window, stride, padding, pool is nn.avg_pool)
        assert_close((y[image], gradient[image]), right, atol=1e-14)
        assert_close(np.sum(tangent * g), np.sum(gradient * t))


@both_ways
def test_pools_at_infinity_and_nan(run):
    def gradient(f, x):
        return run(mg.grad(lambda x: f(x[None, :, None]).sum()))(np.array(x))

    padded = lambda x: nn.max_pool(x, 2, padding="SAME")
    assert_close(gradient(padded, [-INF, -INF, 1, NAN, -INF]), [0.5, 0.5, 0, 1, 1])
    # An element that loses, or is in no window, is unused: sqrt's slope there does not matter.
    x = [0.0, 4.0, 1.0, 1.0, -1.0]
    assert_close(gradient(lambda x: nn.max_pool(mg.sqrt(x), 2), x), [0, 0.25, 0.25, 0.25, 0])
    assert_close(gradient(lambda x: nn.avg_pool(mg.sqrt(x), 2)[:, 1], x), [0, 0, 0.25, 0.25, 0])


def test_max_pool_keeps_integers():
    y = nn.max_pool(np.array([[[-3], [-2], [-1]]], np.int8), 2, padding="SAME")
    assert y.dtype == np.int8 and y.tolist() == [[[-2], [-1]]]


def network(x, w):
    h = nn.max_pool(nn.relu(nn.conv(x, w, 2, "SAME")), 2, 1)
    return mg.sum(
        nn.avg_pool(nn.conv_transpose(nn.conv(h, w[:2], 2), w, 2), 2, padding="SAME") ** 2
    )


@pytest.mark.parametrize("declared", [("batch", 9, 2), ("batch", "width", 2)])
def test_unknown_lengths_and_empty_batches(declared):
    rng = np.random.default_rng(0)
    with mg.Graph() as graph:
        x, w = mg.placeholder(declared), mg.placeholder((3, 2, 2))
        gradients = mg.gradients(network(x, w), (x, w))
    data, kernel = rng.normal(size=(2, 9, 2)), rng.normal(size=(3, 2, 2))
    right = mg.jit(mg.grad(network, (0, 1)))(data, kernel)
    assert_close(graph.run(gradients, {x: data, w: kernel}), right)
    assert_close(graph.run(gradients, {x: data[:0], w: kernel}), (data[:0], 0 * kernel))


def test_gradients_for_each_example_add_up():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(2, 9, 2)), rng.normal(size=(3, 2, 2))
    each = mg.vmap(lambda x: mg.grad(network, 1)(x[None], w))(x)
    assert_close(each.numpy().sum(0), mg.jit(mg.grad(network, 1))(x, w))


def test_a_cnn_takes_less_memory_than_with_jax_rules():
    def loss(ws, x):
        for w in ws:
            x = nn.max_pool(nn.relu(nn.conv(x, w, padding="SAME")), 2)
        return mg.sum(x * x)

    ws = [np.ones(shape, np.float32) for shape in [(5, 5, 1, 16), (5, 5, 16, 32)]]
    x = np.ones((64, 28, 28, 1), np.float32)
    ours, theirs = (
        jax.jit(f).lower(ws, x).compile().memory_analysis().temp_size_in_bytes
        for f in (mg.to_jax(mg.grad(loss)), jax.grad(mg.to_jax(loss)))
    )
    assert ours < theirs


X, W = np.ones((1, 4, 4, 2)), np.ones((3, 3, 2, 4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.conv(X[..., :1], W), "1 channels, but the filter takes 2"),
        (lambda: nn.conv(X[0], W), "as many axes as the data"),
        (lambda: nn.conv(X[0, 0], W[0, 0]), "1 to 3 spatial axes"),
        (lambda: nn.conv(X, W, stride=0), "stride must be"),
        (lambda: nn.conv(X, W, stride=(1, 2, 2, 1)), "stride must be"),
        (lambda: nn.conv(X, W, padding="FULL"), "padding must be"),
        (lambda: nn.conv(X, W, padding=-1), "padding must be"),
        (lambda: nn.conv(X, W, dilation=2), "does not fit"),
        (lambda: nn.conv(X, W, groups=3), "groups must divide"),
        (lambda: nn.conv_transpose(X, W), "2 channels, but the filter takes 4"),
        (lambda: nn.conv_transpose(X, W.mT, lengths=(9, 9)), r"to \(7, 7\), not to \(4, 4\)"),
        (lambda: nn.max_pool(X, 5), "does not fit"),
        (lambda: nn.max_pool(X, 2.5), "window must be"),
        (lambda: nn.avg_pool(X, 2, padding=2), "less than the window"),
    ],
)
def test_bad_geometry(call, message):
    with pytest.raises(mg.ShapeError, match=message):
        call()
