"""`x[index]` and `x.at[index]`: against NumPy, out of range, and what gets compiled."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import minigrad as mg
from minigrad.engine.kernels import cache
from tests.support import assert_close, both_ways

s_ = np.s_
X = np.arange(1.0, 25.0).reshape(2, 3, 4)


@st.composite
def shapes_and_indices(draw):
    """A shape, and an index into it that mixes everything that NumPy allows."""
    shape = draw(hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
    common = draw(hnp.array_shapes(min_dims=1, max_dims=2, min_side=1, max_side=3))
    items = []
    for n in shape:
        bound = st.none() | st.integers(-n - 1, n + 1)
        choices = [st.builds(slice, bound, bound, st.sampled_from([None, 2, 3, -1, -2]))]
        if n:
            position = st.integers(-n, n - 1)
            shapes = st.sampled_from([common, common[-1:], (1,), ()])
            mask = st.permutations([i < common[-1] for i in range(n)]).map(np.array)
            choices += [position, hnp.arrays(np.int64, shapes, elements=position)]
            choices += [mask] * (common[-1] <= n)
        items.append(draw(st.one_of(choices)))
    start = draw(st.integers(0, len(items)))
    if draw(st.booleans()):
        items[start : draw(st.integers(start, len(items)))] = [...]
    for extra in draw(st.lists(st.sampled_from([None, None, True]), max_size=2)):
        items.insert(draw(st.integers(0, len(items))), extra)
    return shape, tuple(items)


def assert_indexes_as_numpy(shape, index):
    """Values come from NumPy. So do gradients, by following where each element goes."""
    rng = np.random.default_rng(0)
    x, gx = rng.normal(size=(2, *shape))
    x, gx = np.asarray(x), np.asarray(gx)
    v, gv = map(np.asarray, rng.normal(size=(2, *x[index].shape)))

    def ours(x, v):
        return [
            (y, *pullback(g))
            for f, g in [
                (lambda x, v: x[index], gv),
                (lambda x, v: x.at[index].add(v), gx),
                (lambda x, v: x.at[index].set(v), gx),
            ]
            for y, pullback in [mg.vjp(f, x, v)]
        ]

    places = np.arange(x.size).reshape(shape)[index].ravel()

    def scattered(values):
        return np.bincount(places, values.ravel(), x.size).reshape(shape)

    written, kept, stayed = x.copy(), gx.copy(), np.zeros(v.size)
    for place, i in {place: i for i, place in enumerate(places)}.items():
        written.flat[place], kept.flat[place], stayed[i] = v.flat[i], 0, gx.flat[place]
    right = [
        (x[index], scattered(gv), 0 * v),
        (x + scattered(v), gx, gx[index]),
        (written, kept, stayed.reshape(v.shape)),
    ]
    assert_close(mg.jit(ours)(x, v), right, atol=1e-12)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(shapes_and_indices())
def test_any_index_reads_and_writes_as_in_numpy(case):
    assert_indexes_as_numpy(*case)


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_gradient_on_the_tape_is_that_of_jax(data):
    index = data.draw(
        hnp.basic_indices(X.shape, allow_newaxis=True) | hnp.integer_array_indices(X.shape)
    )
    weights = np.random.default_rng(0).normal(size=X[index].shape)

    def f(x):
        return (x[index] * weights).sum()

    assert_close(mg.jit(mg.grad(f))(X), jax.jit(jax.grad(f))(X))
    assert_close(mg.tensor(X)[index], X[index])


@pytest.mark.parametrize(
    "index",
    [
        s_[0, :, [1, 1]],  # an integer counts as an array, so the arrays' axis comes first
        s_[:, [0, 2], ..., [1, 3]],  # even an empty ellipsis parts two arrays
        s_[:, X[0] > 6],
        s_[1, False],
        s_[None, True, ..., 0],
        s_[[], 1:],
        s_[::-1, [[0], [0]], 3:0:-2],
        s_[:, range(2), np.array([3, 3], np.uint8)],
    ],
    ids=repr,
)
def test_awkward_indices(index):
    assert_indexes_as_numpy(X.shape, index)


@both_ways
def test_tensors_as_indices(run):
    def f(x, i, rows):
        return x[i], x[rows, i], x[[i, 0]], x.at[rows, i].set(0.0)[:, 1, 0]

    got = run(f)(mg.tensor(X), mg.tensor(1), mg.tensor([-1, -1]))
    assert_close(got, (X[1], X[[1, 1], 1], X[[1, 0]], [5.0, 0.0]))


def test_a_moving_integer_or_slice_compiles_nothing_new():
    def step(x, i):
        def f(x):
            return x.at[i].set(1.0).at[i : i + 3].add(2.0)[i : i + 4, i % 2].sum() + x[-i][0]

        return mg.grad(f)(x), mg.roll(x, i), mg.arange(i, i + 4), mg.take(x, i, axis=0)

    x = mg.ones((12, 2))
    step(x, 0), x[0]
    compiled = set(cache.entries)
    for i in [1, 5, 8]:
        step(x, i)
        x[np.int64(i)]
    assert len(list(x)) == 12 and set(cache.entries) == compiled


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (2, "index 2 is out of range for axis 0 with size 2"),
        (s_[..., -5], "index -5 is out of range for axis 2 with size 4"),
        (s_[None, :, [0, 3]], "index 3 is out of range for axis 1"),
        (10**30, "out of range"),
        (s_[0, 0, 0, 0], "too many"),
        (s_[..., 0, ...], "one ellipsis"),
        (1.0, "must be integers"),
        ("a", "made of integers"),
        ([True, False, True], "mask of shape"),
        (s_[[0, 1], [0, 1, 2]], "do not broadcast"),
    ],
)
def test_bad_indices(index, message):
    x = mg.tensor(X)
    for use in (lambda: x[index], lambda: x.at[index].set(0), lambda: x.at[index].add(0)):
        with pytest.raises(IndexError, match=message):
            use()


@pytest.mark.parametrize(
    "use",
    [
        lambda x, i: x[i[1]],
        lambda x, i: x.at[i].set(0.0),
        lambda x, i: x.at[i[1]].add(1.0),
        lambda x, i: mg.grad(lambda x: x[i].sum())(x),  # the gradient does not need the value
        lambda x, i: mg.vmap(lambda j: x[j])(i),
        lambda x, i: mg.take_along_axis(x, i),
    ],
)
def test_a_fed_index_is_checked_when_the_graph_runs(use):
    f, x = mg.jit(use), np.arange(3.0)
    assert_close(f(x, np.array([0, -3])), f(x, np.array([0, 0])))
    for bad in (3, -4):
        with pytest.raises(IndexError, match=f"index {bad} is out of range"):
            f(x, np.array([0, bad]))


def test_known_indices_leave_no_check_in_a_graph():
    def f(x):
        return mg.grad(lambda x: x[1, [0, 2]].sum() + mg.gather_nd(x, [[0, 1]]).sum())(x)

    assert not any(node.checked for node in mg.to_graph(f, X).nodes)


def test_masks_must_be_concrete():
    x = np.array([4.0, -1.0, 1.0])
    assert_close(mg.grad(lambda x: mg.sqrt(x)[x > 0].sum())(x), [0.25, 0, 0.5])
    with pytest.raises(mg.SymbolError, match=r"shape of the result depends.*mg\.where"):
        mg.jit(lambda x: x[x > 0])(x)
    with pytest.raises(mg.SymbolError, match=r"i \+ mg\.arange"):
        mg.jit(lambda x, i: x[i : i + 2])(x, 0)


@both_ways
def test_one_value_can_be_written_under_a_symbolic_mask(run):
    def f(x):
        return x.at[x[:, 0] < 0].set(0).at[x > 3].add(1)

    assert_close(run(f)(mg.tensor([[-1.0, 2.0], [3.0, 4.0]])), [[0.0, 0.0], [3.0, 5.0]])


@both_ways
def test_overwritten_values_get_no_gradient_even_if_nan(run):
    def f(x, v):
        return (mg.sqrt(x).at[[0, 0]].set(mg.sqrt(v)) ** 2).sum()

    x = np.array([-1.0, 4.0])
    assert_close(run(mg.grad(f, (0, 1)))(x, x), ([0.0, 1.0], [0.0, 1.0]))


def test_written_values_take_the_dtype_of_the_tensor_or_are_refused():
    assert mg.zeros(2, np.float32).at[0].set(np.float64(1)).dtype == np.float32
    with pytest.raises(TypeError, match="int64 cannot hold float64"):
        mg.arange(2).at[0].set(0.5)
    with pytest.raises(TypeError, match="cannot hold complex"):
        mg.zeros(2).at[0].add(1j)
    with pytest.raises(mg.ShapeError, match="set_at"):
        mg.zeros(3).at[:2].set([1.0, 2.0, 3.0])


def test_random_keys_can_be_indexed():
    keys = jax.random.split(jax.random.key(0), 4)

    def f(keys):
        return keys[2], keys[::-2], keys[np.array([3, 0])], keys.at[1:3].set(keys[0])

    for got, right in zip(jax.jit(mg.to_jax(f))(keys), f(keys), strict=True):
        assert_close(jax.random.key_data(got), jax.random.key_data(right))


def test_jit_checks_a_numpy_index_that_was_changed_in_place():
    rows = np.array([0, 1])
    f = mg.jit(lambda x: x[rows])
    assert_close(f(X), X)
    rows[1] = 2
    with pytest.raises(IndexError, match="index 2"):
        f(X)


def test_indexing_along_an_unknown_length():
    indices = s_[0, -1, 1:, :-1, :2, -2:, ::2, ::-1, 1:4, [0, 2, 0]] + (s_[:, 1], s_[1:, None, ::2])
    with mg.Graph() as graph:
        x = mg.placeholder((None, 3))
        half = x.shape[0] // 2
        parts = [x[index] for index in indices] + [x[:half], x[half:], x[half]]
        parts += [x.at[1:].set(x[:-1]), x.at[[0, 0]].set(2.0)]
        gradient = mg.gradients([(part**2).sum() for part in parts], x)

    def in_jax(x):
        half = len(x) // 2
        parts = [x[np.array(i) if isinstance(i, list) else i] for i in indices]
        parts += [x[:half], x[half:], x[half], x.at[1:].set(x[:-1]), x.at[0].set(2.0)]
        return sum((part**2).sum() for part in parts), parts

    for n in (3, 6):
        data = X.reshape(8, 3)[:n]
        right = jax.jit(jax.grad(in_jax, has_aux=True))(data)
        assert_close(graph.run((gradient, parts), {x: data}), right)
    with pytest.raises(IndexError, match="index 2 is out of range for axis 0 with size 2"):
        graph.run(parts[9], {x: data[:2]})
