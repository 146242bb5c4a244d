import numpy as np
import pytest

import minigrad as mg
from minigrad.graph import while_loop
from tests.support import assert_close, both_ways


def power_past_100(x):
    return mg.while_loop(lambda y: y < 100, lambda y: y * x, x)


def branching(x):
    return mg.cond(
        x > 1, lambda p: {"y": mg.log(p[0]) * x}, lambda p: {"y": mg.sqrt(-p[1])}, (x, x)
    )["y"]


def recurrent(x):
    def step(carry, row):
        h = mg.sin(carry["h"] * x + row[0]) + carry["lag"]
        return {"h": h, "lag": carry["h"], "n": carry["n"] + 1}, h * row[1] * carry["n"]

    rows = (mg.arange(3.0) * x, np.array([1.0, 2.0, 3.0]))
    last, ys = mg.scan(step, {"h": 0.5, "lag": 0.0, "n": 0}, rows, reverse=True)
    return last["h"] + mg.sum(ys)


def nested(x):
    def outer(state):
        count, y = state
        y = mg.while_loop(lambda z: z < 3.0 + count, lambda z: z * x, y)
        return count + 1, mg.cond(count % 2 == 0, lambda: y / x**2, lambda: y + mg.sin(x))

    return mg.while_loop(lambda state: state[0] < 3, outer, (0, x))[1]


def in_python(f, x):
    with mg.disable_jit():
        return f(x)


@both_ways
@pytest.mark.parametrize("f", [power_past_100, branching, recurrent, nested])
def test_first_and_second_derivatives_in_every_mode(run, f):
    d = lambda f: lambda x: mg.jvp(f, (x,), (1.0,))[1]

    def derivatives(x):
        return (
            f(x),
            mg.grad(f)(x),
            d(f)(x),
            mg.grad(mg.grad(f))(x),
            d(mg.grad(f))(x),
            mg.grad(d(f))(x),
        )

    assert_close(run(derivatives)(1.7), in_python(derivatives, 1.7))


@pytest.mark.parametrize("f", [power_past_100, branching, recurrent])
def test_third_derivatives_and_batches(f):
    third = mg.grad(mg.grad(mg.grad(f)))
    assert_close(mg.jit(third)(1.7), in_python(third, 1.7))
    xs = np.array([1.2, 3.0, -200.0 if f is branching else 200.0])
    want = [in_python(mg.grad(f), x).item() for x in xs]
    assert_close(mg.vmap(mg.grad(f))(xs), np.array(want))
    assert_close(mg.jit(mg.grad(lambda xs: mg.sum(mg.vmap(f)(xs))))(xs), np.array(want))


def test_a_loop_traced_once_needs_no_bound():
    with mg.Graph() as graph:
        x = mg.placeholder(())
        slope = mg.gradients(power_past_100(x), x)
    assert [graph.run(slope, {x: v}) for v in (2, 3, 200)] == [448, 405, 1]
    assert_close(graph.run(slope, {x: 1.001}), 4608 * 1.001**4607)


def test_the_program_does_not_grow_with_the_trips():
    def size(n):
        f = lambda x: mg.scan(lambda c, _: (mg.sin(c), None), x, length=n)[0]
        return len(mg.to_graph(mg.grad(f), 1.0).stablehlo().splitlines())

    assert size(10) == size(100_000)
    assert mg.grad(lambda x: mg.scan(lambda c, _: (c * c, None), x, length=0)[0])(3.0) == 1


@both_ways
def test_limits(run):
    bounded = lambda x: mg.while_loop(lambda y: y < 100, lambda y: y * x, x, max_steps=6)
    assert run(mg.grad(bounded))(2.0) == 448
    for f in (bounded, mg.grad(bounded)):
        with pytest.raises(RuntimeError, match="max_steps=6"):
            run(f)(1.5)
    for f in (power_past_100, mg.jit(power_past_100)):
        with pytest.raises(RuntimeError, match="1,000,000 trips"):
            run(mg.grad(f))(1.0)
    count = lambda n: mg.while_loop(lambda i: i < n, lambda i: i + 1, 0)
    assert run(count)(while_loop.MOST_TRIPS + 5) == while_loop.MOST_TRIPS + 5


def test_an_endless_loop_with_a_large_carry_is_refused_by_size():
    f = lambda x: mg.sum(mg.while_loop(lambda y: y[0] < 2, lambda y: y * 1.0, x))
    with pytest.raises(RuntimeError, match="after 134 trips"):
        mg.grad(f)(np.ones(1_000_000))


@both_ways
def test_only_the_branch_taken_is_checked(run):
    table = np.array([1.0, 2.0])
    safe = lambda i: mg.cond(i < 2, lambda: mg.take(table, i), lambda: 0.0)
    assert run(mg.vmap(safe))(np.array([1, 5])).tolist() == [2, 0]
    with pytest.raises(IndexError, match="-9"):
        run(safe)(-9)
    with pytest.raises(IndexError, match="2"):
        run(lambda: mg.scan(lambda c, i: (c + mg.take(table, i), None), 0.0, mg.arange(4)))()
    with pytest.raises(IndexError, match="2"):
        run(lambda: mg.while_loop(lambda i: mg.take(table, i) > 0, lambda i: i + 1, 0))()


@both_ways
def test_python_numbers_in_a_carry_stay_weak(run):
    def f(x):
        total, rate = mg.scan(lambda c, v: (c + v, None), 0, x)[0], 0.5
        rate, y = mg.while_loop(
            lambda s: s[0] > 0.1, lambda s: (s[0] / 2, s[1] * s[0]), (rate, total)
        )
        return mg.cond(y > 0, lambda: y * rate, lambda: 0)

    value, gradient = run(mg.value_and_grad(f))(np.ones(2, np.float32))
    assert value.dtype == gradient.dtype == np.float32
    assert_close(gradient, [2.0**-10] * 2)


def test_an_unused_part_of_the_carry_cannot_poison_the_gradient():
    f = lambda x: mg.scan(lambda c, _: ((c[0] * x, mg.sqrt(c[1] - x)), None), (x, x), length=2)[0][
        0
    ]
    assert mg.grad(f)(2.0) == 12


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mg.cond(1.0, lambda: 1, lambda: 2), r"boolean scalar.*float64\[\]"),
        (lambda: mg.cond(np.ones(2) > 0, lambda: 1, lambda: 2), r"bool\[2\]"),
        (
            lambda: mg.cond(True, lambda: mg.ones(2), lambda: mg.ones(3)),
            r"float64\[2\].*float64\[3\]",
        ),
        (
            lambda: mg.cond(True, lambda: (1.0,), lambda: [1.0]),
            r"\(float64\[\],\).*\[float64\[\]\]",
        ),
        (lambda: mg.while_loop(lambda x: x, lambda x: x, 1), "boolean"),
        (
            lambda: mg.while_loop(lambda x: x[0] < 2, lambda x: x / 2, np.ones(1, int)),
            r"int64\[1\].*float64\[1\]",
        ),
        (
            lambda: mg.scan(lambda c, x: ((c, c), x), 0.0, np.ones(2)),
            r"takes float64\[\] and returns \(",
        ),
        (lambda: mg.scan(lambda c, x: c, 0.0, np.ones(2)), "pair"),
        (lambda: mg.scan(lambda c, x: (c, x), 0.0, (np.ones(2), np.ones(3))), r"\(2,\), \(3,\)"),
    ],
)
def test_mistakes_show_both_sides(call, message):
    with pytest.raises(TypeError, match=message):
        call()


@both_ways
def test_a_python_float_gives_way_to_float32_in_carries_and_branches(run):
    def f(x):
        total = mg.scan(lambda c, v: (c + v, None), 0.0, x)[0]
        grown = mg.while_loop(lambda y: y < 10, lambda y: y + total, 0.0)
        return mg.cond(grown > 0, lambda: grown, lambda: 0.0)

    value, gradient = run(mg.value_and_grad(f))(np.ones(3, np.float32))
    assert value.dtype == gradient.dtype == np.float32
    assert_close((value, gradient), (12, [4, 4, 4]))
