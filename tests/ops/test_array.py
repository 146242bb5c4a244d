"""The array ops against NumPy, with unknown lengths, unused elements and bad input."""

import jax
import numpy as np
import pytest

import minigrad as mg
from tests.support import assert_close, both_ways

# Each runs with `m` as NumPy and as minigrad, on an array of shape (n, 3).
LIKE_NUMPY = [
    lambda m, x: m.reshape(x, (3, -1)),
    lambda m, x: m.reshape(x, x.size),
    lambda m, x: m.reshape(x, (-1, 2)),
    lambda m, x: x[2:] - 2 * x[1:-1] + x[:-2],
    lambda m, x: x[:3] + x[-3:],
    lambda m, x: m.squeeze(m.expand_dims(x, (0, -1)), 0),
    lambda m, x: m.moveaxis(x[None], (0, 1), (-1, 0)),
    lambda m, x: m.matrix_transpose(m.broadcast_to(x, (2, *x.shape))),
    lambda m, x: m.concatenate([x, x[:, :1], x], -1),
    lambda m, x: m.concatenate([x, np.ones((1, 3)), x]),
    lambda m, x: m.concatenate([x, x[:, 0]], axis=None),
    lambda m, x: m.stack([x, m.zeros_like(x), m.ones_like(x), m.full_like(x, 2)], -2),
    lambda m, x: m.column_stack([m.hstack([x, x]), x[:, 0]]),
    lambda m, x: m.vstack([x, np.ones(3)]),
    lambda m, x: m.unstack(x, axis=1)[1:],
    lambda m, x: m.split(x, 2)[1:],
    lambda m, x: m.split(x, [1]),
    lambda m, x: m.split(x, [2, 1, 7], axis=1),
    lambda m, x: m.tile(x, (2, 1, 2)),
    lambda m, x: m.tile(x, 0),
    lambda m, x: m.repeat(x, 2, 0),
    lambda m, x: m.repeat(x, 2),
    lambda m, x: m.repeat(x, [2, 0, 1], -1),
    lambda m, x: m.flip(x),
    lambda m, x: m.roll(x, -4),
    lambda m, x: m.roll(x, (1, 5), (0, 1)),
    lambda m, x: m.pad(x, ((1, 0), (0, 2)), constant_values=((1, 2), (3, 4))),
    lambda m, x: m.pad(x, 1),
    lambda m, x: m.tril(x, -1) + 2 * m.triu(x, 1),
    lambda m, x: m.diagonal(x, 1),
    lambda m, x: m.diag(x, -1),
    lambda m, x: m.diagonal(x, -9),
    lambda m, x: m.diag(x[:, 0], -2),
    lambda m, x: m.take(x, [[2, -1]], 1),
    lambda m, x: m.take(x, [], 0),
    lambda m, x: m.take_along_axis(x, np.array([[2, 0, -1, 0]]), 1),
    lambda m, x: m.sort(x, 0),
    lambda m, x: m.sort(x, None),
    lambda m, x: m.full((x.shape[0], 2), x[:, :1]),
    lambda m, x: m.where(m.eye(x.shape[0], 3, 1, dtype=bool), x, 0),
    lambda m, x: x * m.arange(x.shape[0])[:, None],
    lambda m, x: x * m.linspace(0, 1, x.shape[0])[:, None],
    lambda m, x: m.linspace(x, 2, 4, endpoint=False),
]


def run_all(m, x):
    return [f(m, x) for f in LIKE_NUMPY]


def draw(n):
    return np.random.default_rng(n).normal(size=(n, 3))


def numpy_gradient(f, x):
    """Central differences are exact for the sum of squares of a locally linear function."""

    def loss(x):
        return sum(np.sum(y**2) for y in jax.tree.leaves(f(x)))

    steps = 1e-4 * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([(loss(x + h) - loss(x - h)) / 2e-4 for h in steps], x.shape)


def test_values_and_gradients_with_an_unknown_length():
    with mg.Graph() as graph:
        x = mg.placeholder((None, 3))
        ys = run_all(mg, x)
        gradient = mg.gradients([(y**2).sum() for y in jax.tree.leaves(ys)], x)
    for data in (draw(2), draw(4)):
        values, slopes = graph.run((ys, gradient), {x: data})
        assert_close(values, run_all(np, data), atol=1e-14)
        assert_close(slopes, numpy_gradient(lambda x: run_all(np, x), data), 1e-7)


@pytest.mark.parametrize("x", [draw(2) + 1j * draw(4)[:2], draw(0)], ids=["complex", "empty"])
def test_complex_and_empty_arrays(x):
    def f(x):
        ys, pullback = mg.vjp(lambda x: run_all(mg, x), x)
        return ys, pullback(ys)[0]

    def in_jax(x):
        ys, pullback = jax.vjp(mg.to_jax(lambda x: run_all(mg, x)), x)
        return pullback(ys)[0]

    values, gradient = mg.jit(f)(x)
    assert_close(values, run_all(np, x), atol=1e-14)
    assert_close(gradient, jax.jit(in_jax)(x))


def test_scalars():
    def f(m, x):
        moved = [m.transpose(x), m.squeeze(x), m.flip(x), m.roll(x, 1), m.tile(x, ()), x[...]]
        moved.append(m.pad(x, 1))
        return moved + [m.ravel(x), m.tile(x, 2), m.repeat(x, 2), m.take(x, [0]), x[None]]

    x = np.array(2.0)
    assert_close(mg.jit(lambda x: f(mg, x))(x), f(np, x))
    assert_close(mg.jit(mg.grad(lambda x: sum(y.sum() for y in f(mg, x))))(x), 14.0)


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "edge", "wrap"])
def test_padding_wider_than_the_array(mode):
    def f(m, x):
        return m.pad(x, ((2, 3), (8, 7)), mode)

    with mg.Graph() as graph:
        x = mg.placeholder((None, 3))
        y = f(mg, x)
        gradient = mg.gradients((y**2).sum(), x)
    data = draw(1)
    right = f(np, data), numpy_gradient(lambda x: f(np, x), data)
    assert_close(graph.run((y, gradient), {x: data}), right, 1e-7)


def test_new_tensors_have_numpys_values_and_dtypes():
    for make in [
        lambda m: m.arange(3),
        lambda m: m.arange(7, 0, -3),
        lambda m: m.arange(3, 0),
        lambda m: m.arange(1, 1.3, 0.1),
        lambda m: m.arange(-1, 1, 0.1),
        lambda m: m.arange(3, dtype=np.float32),
        lambda m: m.linspace(-3, 3, 61),
        lambda m: m.linspace(np.float32(0), np.float32(1), 1),
        lambda m: m.full(2, 1),
        lambda m: m.full_like(np.arange(2), 2.5),
        lambda m: m.zeros(()),
        lambda m: m.ones([2], bool),
        lambda m: m.zeros(2, None),
        lambda m: m.eye(2, dtype=int),
        lambda m: m.tril(np.ones(2, bool)),
        lambda m: m.pad(np.ones(2, bool), 1),
    ]:
        np.testing.assert_array_equal(make(mg).numpy(), make(np), strict=True)


def test_astype_makes_a_python_number_strong():
    single = mg.ones(1, np.float32)
    assert (mg.tensor(2.0) * single).dtype == np.float32
    assert (mg.astype(2.0, float) * single).dtype == np.float64
    with pytest.warns(np.exceptions.ComplexWarning):
        assert mg.astype(1 + 2j, float) == 1


def test_elements_that_are_dropped_contribute_nothing():
    selections = [
        lambda y: y[1],
        lambda y: mg.tril(y, -1),
        lambda y: mg.triu(y.T, 1),
        lambda y: mg.diagonal(y, -1),
        lambda y: mg.split(y, 2)[1],
        lambda y: mg.unstack(y)[1],
        lambda y: mg.take_along_axis(y, [[1, 1]], 0),
        lambda y: mg.gather_nd(y, [[1, 0]]),
        lambda y: mg.repeat(y, [0, 2], 0),
        lambda y: mg.tile(y, 0),
        lambda y: mg.sort(y, 0)[0],
        lambda y: mg.top_k(mg.where(mg.isnan(y), -1, y).ravel(), 2)[0],
        lambda y: mg.dynamic_partition(y, [0, 1], 2)[1],
        lambda y: mg.dynamic_stitch([[0, 0]], [y]),
        lambda y: mg.roll(mg.flip(mg.pad(y, ((1, 0), (0, 0)), "edge"), 0), 1, 0)[1],
        lambda y: mg.matrix_diag(mg.stack([y, y]))[0, 1],
        lambda y: mg.concatenate([y, y]).at[1].add(y[0])[3],
    ]

    def f(x):
        return sum(select(mg.sqrt(x)).sum() for select in selections)

    gradient = mg.jit(mg.grad(f))(np.array([[-1.0, -1.0], [4.0, 4.0]]))
    assert_close(gradient, [[0.0, 0.0], [17 / 4, 13 / 4]])


def test_top_k_puts_nan_first_and_gives_a_tie_to_the_earlier():
    assert mg.top_k([1.0, -np.nan, 3.0, 3.0, np.nan], 3)[1].tolist() == [1, 4, 2]


def test_gather_with_batch_axes():
    x, indices = np.arange(48).reshape(2, 3, 4, 2), np.array([[[3], [0]], [[1], [1]]])
    right = np.stack([np.take(row, i, 1) for row, i in zip(x, indices, strict=True)])
    assert_close(mg.gather(x, indices, axis=2, batch_dims=1), right)


def test_gathering_and_blocks_with_an_unknown_batch():
    def f(x, ids):
        images = mg.reshape(mg.tile(x, 4), (-1, 2, 2, 3))
        blocks = mg.space_to_batch(images, (2, 2), ((1, 1), (0, 0)))
        ys = [
            mg.gather(x, ids, axis=1, batch_dims=1),
            mg.gather_nd(x, mg.stack([ids, ids], -1)),
            mg.scatter_nd(ids[:, None], x, (3, 3)),
            mg.dynamic_stitch([ids], [x], size=3),
            mg.reverse_sequence(x, ids, 1),
            mg.top_k(x.T, 2)[0],
            mg.depth_to_space(mg.space_to_depth(images, 2), 2),
            mg.batch_to_space(blocks, (2, 2), ((1, 1), (0, 0))),
        ]
        return sum((y**2).sum() for y in ys)

    with mg.Graph() as graph:
        x, ids = mg.placeholder((None, 3)), mg.placeholder((None,), dtype=int)
        gradient = mg.gradients(f(x, ids), x)
    data, labels = draw(4), np.array([2, 0, 2, 1])
    right = jax.jit(jax.grad(mg.to_jax(lambda x: f(x, mg.tensor(labels)))))(data)
    assert_close(graph.run(gradient, {x: data, ids: labels}), right)


def test_stitch_undoes_partition():
    x, parts = draw(4), np.array([2, 0, 2, 0])
    places = mg.dynamic_partition(np.arange(4), parts, 3)
    assert_close(mg.dynamic_stitch(places, mg.dynamic_partition(x, parts, 3)), x)


@both_ways
@pytest.mark.parametrize(
    "use",
    [
        lambda x, i: mg.gather(x, i),
        lambda x, i: mg.gather_nd(x, i[:, None]),
        lambda x, i: mg.scatter_nd(i[:, None], x, (2,)),
        lambda x, i: mg.dynamic_stitch([i], [x], size=2),
        lambda x, i: mg.reverse_sequence(x[:, None], i, 1),
    ],
)
def test_tensorflows_ops_refuse_negative_indices_too(run, use):
    f = run(use)
    for bad in (2, -1):
        with pytest.raises(IndexError, match=f"{bad} is out of range"):
            f(np.ones(2), np.array([0, bad]))


@both_ways
def test_check_numerics(run):
    slope = run(mg.grad(lambda x: mg.sqrt(mg.check_numerics(x, "the {value} of x"))))
    assert slope(4.0) == 0.25
    for x, problem in [
        (np.nan, "value holds NaN"),
        (np.inf, "value holds infinity"),
        (0.0, "gradient holds infinity"),
    ]:
        with pytest.raises(FloatingPointError, match=f"the {{value}} of x: the {problem}"):
            slope(x)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: mg.reshape(x, (4, -1)), mg.ShapeError, "reshape cannot take shape"),
        (lambda x: mg.reshape(x, -1, order="F"), TypeError, "order"),
        (lambda x: mg.zeros(2, 3), TypeError, r"one tuple: \(2, 3\)"),
        (lambda x: mg.ones(-1), ValueError, "negative"),
        (lambda x: mg.arange(0, 1, 0), ValueError, "step"),
        (lambda x: mg.squeeze(x, 0), mg.ShapeError, "length 1"),
        (lambda x: mg.swapaxes(x, 0, 2), ValueError, "axis 2"),
        (lambda x: mg.concatenate([]), ValueError, "at least one"),
        (lambda x: mg.concatenate([1.0, 2.0]), mg.ShapeError, "mg.stack"),
        (lambda x: mg.stack([x, x.T]), mg.ShapeError, "same shape"),
        (lambda x: mg.split(x, 2, axis=1), mg.ShapeError, "2 equal parts"),
        (lambda x: mg.tile(x, -1), ValueError, "-1 copies"),
        (lambda x: mg.repeat(x, [1, 2], 1), mg.ShapeError, "one count or 3"),
        (lambda x: mg.roll(x, 0.5), TypeError, "integer"),
        (lambda x: mg.pad(x, 1, "mean"), ValueError, "no mode 'mean'"),
        (lambda x: mg.pad(x, -1), ValueError, "negative"),
        (lambda x: mg.pad(x, (1, 2, 3)), mg.ShapeError, "pair for each axis"),
        (lambda x: mg.pad(x, 1, "edge", constant_values=1), ValueError, "constant_values"),
        (lambda x: mg.diag(x[None]), mg.ShapeError, "matrix_diag"),
        (lambda x: mg.take(x, [6]), IndexError, "index 6"),
        (lambda x: mg.take(x, [0], mode="clip"), TypeError, "mode"),
        (lambda x: mg.take_along_axis(x, [[3]], 1), IndexError, "index 3"),
        (lambda x: mg.gather(x, [0, 1], batch_dims=1), ValueError, "batch_dims"),
        (lambda x: mg.gather(x, [0], 1, 1), mg.ShapeError, "each example"),
        (lambda x: mg.gather_nd(x, [[0, 0, 0]]), mg.ShapeError, "coordinates"),
        (lambda x: mg.scatter_nd([[0]], x, (4, 3)), mg.ShapeError, "each index"),
        (lambda x: mg.dynamic_partition(x, [0, 2], 2), IndexError, "partition 2"),
        (lambda x: mg.dynamic_partition(x, x.argmax(1), 3), mg.SymbolError, "depends on its"),
        (lambda x: mg.dynamic_stitch([x.argmax(1)], [x]), mg.SymbolError, "size="),
        (lambda x: mg.repeat(x, x.argmax(1), 0), mg.SymbolError, "depends on its"),
        (lambda x: mg.top_k(x, 4), mg.ShapeError, "top_k"),
        (lambda x: mg.space_to_depth(x[None, ..., None], 2), mg.ShapeError, "width is 3"),
        (lambda x: mg.batch_to_space(x, [2], [(4, 4)]), mg.ShapeError, "crops"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mg.to_graph(mistake, draw(2))
