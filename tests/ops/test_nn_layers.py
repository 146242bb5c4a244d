"""Normalisation, dropout, attention and embeddings."""

import jax
import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.engine.kernels import cache
from tests.support import assert_close, both_ways

NAN = np.nan
TABLE = np.array([[0.0, 0.0], [3.0, 4.0], [NAN, NAN], [0.0, 1.0]])


def test_norms_against_numpy():
    rng = np.random.default_rng(0)
    x, scale, offset = rng.normal(size=(2, 3, 4)), rng.normal(size=4), rng.normal(size=4)

    def standard(axis):
        return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)

    @mg.jit
    def norms(x):
        far = x + 1e6  # mean(x**2) - mean(x)**2 would keep four digits
        return (
            nn.batch_norm(far, scale, offset),
            nn.batch_norm(x, scale, offset, 1.0, 4.0, eps=0.0),
            nn.layer_norm(far, scale, offset),
            nn.local_response_norm(x, 1, 2.0, 0.5, 0.75),
        )

    sums = np.apply_along_axis(np.convolve, -1, x * x, np.ones(3), "same")
    right = [y * scale + offset for y in (standard((0, 1)), (x - 1) / 2, standard(-1))]
    assert_close(norms(x), (*right, x / (2 + sums / 2) ** 0.75), atol=1e-8)


@both_ways
@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_dropout(run, make_key):
    key = make_key(3)
    kept = np.asarray(jax.random.bernoulli(key, 0.75, (40,)))
    x = np.where(kept, 4, -1).astype(np.float32)  # a dropped element is unused
    f = run(mg.value_and_grad(lambda x, rate, key: nn.dropout(mg.sqrt(x), rate, key).sum()))
    total, gradient = f(x, 0.25, key)
    assert total.dtype == np.float32
    assert_close((total, gradient), (kept.sum() * 2 / 0.75, kept * 0.25 / 0.75), 1e-6)

    programs = set(cache.entries)
    assert_close(f(x, 1.0, key), (0, 0 * x))
    assert_close(f(np.ones_like(x), 0.0, key)[0], 40)
    assert set(cache.entries) == programs
    with pytest.raises(ValueError, match="from 0 to 1"):
        f(x, 1.5, key)


def test_attention_is_that_of_jax():
    rng = np.random.default_rng(0)
    q, k, v = (rng.normal(size=(2, 3, n, 4)).astype(np.float32) for n in (5, 6, 6))
    mask = (rng.random((2, 1, 5, 6)) < 0.7) | (np.arange(6) == 0)
    heads_last = [a.swapaxes(1, 2) for a in (q, k, v)]
    right = jax.jit(lambda *a: jax.nn.dot_product_attention(*a, mask=mask, is_causal=True))
    y = mg.jit(lambda *a: nn.attention(*a, mask, causal=True))(q, k, v)
    assert_close(y, right(*heads_last).swapaxes(1, 2), atol=1e-5)


@both_ways
def test_attention_ignores_padding(run):
    x, real = np.array([[1.0, 2.0], [0.5, -1.0], [NAN, NAN]]), np.array([True, True, False])

    def modes(x, mask):
        f = lambda x: nn.attention(x, x, x, mask)
        return *mg.jvp(f, (x,), (x,)), mg.grad(lambda x: mg.sum(f(x) ** 2))(x)

    right = [np.pad(a.numpy(), [(0, 1), (0, 0)]) for a in mg.jit(modes)(x[:2], None)]
    assert_close(run(modes)(x, np.outer(real, real)), tuple(right))


@both_ways
def test_embeddings_add_repeats_and_skip_other_rows(run):
    f = lambda table, ids: nn.embedding_lookup(table * table / 1.0, ids).sum()
    assert_close(run(mg.grad(f))(TABLE, np.array([1, 3, 1])), [[0, 0], [12, 16], [0, 0], [0, 2]])
    for bad in (4, -1):
        with pytest.raises(IndexError, match=f"id {bad} is out of range"):
            run(mg.grad(f))(TABLE, np.array([1, bad, 1]))


def test_max_norm_at_a_zero_row_and_a_huge_one():
    table = np.array([[0.0, 0.0], [3e200, 4e200]])
    f = lambda table: nn.embedding_lookup(table, [0, 1], max_norm=1.0)
    modes = lambda t: (*mg.jvp(f, (t,), (np.eye(2),)), mg.grad(lambda t: f(t)[:, 1].sum())(t))
    y, tangent, gradient = mg.jit(modes)(table)
    turn = [-0.48 / 5e200, 0.36 / 5e200]
    assert_close((y, tangent, gradient), ([[0, 0], [0.6, 0.8]], [[1, 0], turn], [[0, 1], turn]))


def test_ragged_embeddings():
    ids, weights = [[1, 3], [], [1, 3]], [[3.0, 4.0], [], [1.0, -1.0]]

    @mg.jit
    def combined(table, ids, weights):
        ways = [
            nn.embedding_lookup_sparse(table, ids, weights, c) for c in ("sum", "mean", "sqrtn")
        ]
        return *ways, nn.embedding_lookup_sparse(table, [[], []])

    total = np.array([[9.0, 16.0], [0, 0], [3, 3]])
    right = total, total * [[1 / 7], [0], [0]], total / [[5], [1], [2**0.5]], np.zeros((2, 2))
    assert_close(combined(TABLE, ids, weights), right)


def test_layers_of_an_unknown_or_empty_batch():
    def f(table, ids):
        x = nn.bias_add(nn.embedding_lookup(table, ids, max_norm=1.0), table[0])
        x = nn.layer_norm(nn.attention(x, x, x, ids > 0, causal=True), table[1], table[2])
        x = nn.dropout(nn.local_response_norm(x, 1), 0.5, jax.random.key(0))
        return nn.l2_loss(nn.batch_norm(x, table[3], table[0]) ** 2)

    with mg.Graph() as graph:
        table, ids = mg.placeholder((4, 3)), mg.placeholder((None,), dtype=int)
        gradient = mg.gradients(f(table, ids), table)
    values, numbers = np.random.default_rng(0).normal(size=(4, 3)), np.array([1, 0, 3, 2])
    right = mg.jit(mg.grad(f))(values, numbers)
    assert_close(graph.run(gradient, {table: values, ids: numbers}), right)
    assert_close(graph.run(gradient, {table: values, ids: numbers[:0]}), np.zeros((4, 3)))


X = np.ones((2, 2))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.bias_add(X, X), mg.ShapeError, "must be a vector"),
        (lambda: nn.bias_add(X, [1.0]), mg.ShapeError, "as long as"),
        (lambda: nn.batch_norm(X, 1.0, 0.0, mean=0.0), ValueError, "both mean and variance"),
        (lambda: nn.batch_norm(X[0], 1.0, 0.0), mg.ShapeError, "batch, ..., channels"),
        (lambda: nn.layer_norm(X, X[:, :1], 0.0), mg.ShapeError, "for each channel"),
        (lambda: nn.local_response_norm(X, -1), ValueError, "radius"),
        (lambda: nn.dropout(X, 0.5, 0), TypeError, "jax.random.key"),
        (lambda: nn.attention(X, X, X, X), TypeError, "must be boolean"),
        (lambda: nn.attention(X[0], X, X), mg.ShapeError, "length, depth"),
        (lambda: nn.embedding_lookup(X, [0.0]), mg.ShapeError, "must be an integer"),
        (lambda: nn.embedding_lookup_sparse(X, [0, 1]), mg.ShapeError, "a list for each"),
        (lambda: nn.embedding_lookup_sparse(X, [[0], []], [[], [1]]), mg.ShapeError, "a weight"),
        (lambda: nn.embedding_lookup_sparse(X, [[0]], combiner="max"), ValueError, "combiner"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
