import collections
import functools
import sys
import types
import typing

import jax
import numpy as np
import pytest
import scipy.stats

import minigrad as mg
from minigrad.engine import kernels
from tests.support import assert_close

SCALE = 2.0


def helper(x):
    return x * SCALE


def test_one_trace_for_each_signature():
    traces = []

    @functools.partial(mg.jit, static_argnums=1)
    def f(x, mode="plain"):
        traces.append(x.shape)
        return x * (2 if mode == "double" else 1)

    for _ in range(2):
        assert [f(1.0), f(2.5), f(1.0, "double"), f(np.ones(2)).sum()] == [1, 2.5, 2, 2]
    assert traces == [(), (), (2,)]
    assert f(x=3.0, mode="double") == 6
    with pytest.raises(TypeError, match="static_argnums"):
        mg.jit(lambda x, mode: x)(1.0, "double")
    with pytest.raises(TypeError, match="hashable"):
        f(1.0, [1])


def test_globals_of_helpers_at_any_depth(monkeypatch):
    module = types.ModuleType("tools")
    module.offset = 0.0

    class Model:
        def forward(self, x):
            return helper(x) + module.offset * x

    model = Model()
    f = mg.jit(mg.grad(functools.partial(lambda x: sum(model.forward(x) for _ in [0]))))
    assert f(1.0) == 2
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert f(1.0) == 3
    module.offset = 10.0
    assert f(1.0) == 13
    monkeypatch.setitem(globals(), "helper", lambda x: -x)
    assert f(1.0) == 9


def test_closures_containers_and_arrays_changed_in_place():
    rate, W, layers = 1.0, np.array([1.0, np.nan]), [{"b": mg.tensor(0.0)}]
    f = mg.jit(mg.jit(lambda x: rate * x * W[0] + sum(p["b"] for p in layers)))
    assert f(1.0) == 1
    rate = 2.0
    assert f(1.0) == 2
    W -= 3
    assert f(1.0) == -4
    layers[0]["b"] = mg.tensor(10.0)
    assert f(1.0) == 6
    layers.append({"b": 100.0})
    assert f(1.0) == 106
    compiled = set(kernels.cache.entries)
    rate = 0.5
    assert f(1.0) == 109 and set(kernels.cache.entries) <= compiled


def test_drawing_from_numpy_in_a_trace_raises():
    rng = np.random.default_rng(0)
    holder = types.SimpleNamespace(rng=np.random.RandomState(0))
    for noisy in (
        lambda x: x + rng.normal(),
        lambda x: x + np.random.normal(),
        lambda x: x + holder.rng.normal(size=2),
        lambda x: x + np.random.default_rng().normal(),
    ):
        with pytest.raises(RuntimeError, match="generator"):
            mg.jit(noisy)(1.0)
    with pytest.raises(RuntimeError, match="generator"):
        mg.scan(lambda c, _: (c + rng.normal(), None), 0.0, length=3)


def test_gradients_reach_closed_over_tensors_after_a_cached_call():
    w = mg.tensor(3.0)
    f, reads = mg.jit(lambda x: mg.sin(w) * x), mg.jit(lambda x: float(w) * x)
    assert reads(2.0) == 6 and f(2.0) > 0
    with mg.Tape(w) as tape:
        y = f(2.0)
        with pytest.raises(mg.GradientError):
            reads(2.0)
    assert_close(tape.gradient(y, w), 2 * np.cos(3))


def test_a_tape_inside_a_trace():
    w = mg.tensor(3.0)

    @mg.jit
    def f(x):
        with mg.Tape(x, w) as tape:
            y = w * x * x
        return tape.gradient(y, (x, w))

    assert f(2.0) == (12, 4)
    assert mg.grad(lambda x: f(x)[0])(2.0) == 6


def test_checks_survive_though_their_result_is_unused():
    with pytest.raises(IndexError):
        mg.jit(mg.grad(lambda x, i: x[i]))(np.ones(3), 3)


def test_disable_jit_gives_values():
    seen = []
    f = mg.jit(mg.vmap(lambda x: mg.cond(x > 0, lambda: seen.append(x.item()) or x, lambda: -x)))
    with mg.disable_jit():
        assert f(np.array([-1.0, 2.0])).tolist() == [1, 2]
    assert seen == [2]


class Layer:
    def __init__(self):
        self.factor = SCALE

    def __matmul__(self, x):
        return helper(x)


class Point(typing.NamedTuple):
    x: float

    def scaled(self):
        return helper(self.x)


@functools.singledispatch
def dispatched(x):
    return x


dispatched.register(mg.Tensor, helper)
MODEL = types.SimpleNamespace(layers=[{"first": (helper,)}])
POINT, CACHED = Point(1.0), functools.lru_cache(0)(helper)


@pytest.mark.parametrize(
    ("f", "argument"),
    [
        (lambda x: MODEL.layers[0]["first"][0](x), 1.0),
        (lambda x: x * Layer().factor, 1.0),
        (lambda x: Layer.__new__(Layer) @ x, 1.0),
        (lambda point: point.scaled(), POINT),
        (lambda x: x * POINT.scaled(), 1.0),
        (lambda f: f(), jax.tree_util.Partial(helper, 1.0)),
        (lambda x: CACHED(x), 1.0),
        (lambda x: dispatched(x), 1.0),
    ],
)
def test_globals_are_seen_through_objects_and_wrappers(f, argument, monkeypatch):
    fast = mg.jit(f)
    assert fast(argument) == 2
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert fast(argument) == 3


def test_a_module_imported_inside_the_function(monkeypatch):
    module = types.ModuleType("my_settings")
    module.rate = 2.0
    monkeypatch.setitem(sys.modules, "my_settings", module)

    @mg.jit
    def f(x):
        from my_settings import rate

        return rate * x

    assert f(1.0) == 2
    module.rate = 3.0
    assert f(1.0) == 3


def test_other_containers_and_a_list_that_the_trace_fills():
    queue, table, lazy = collections.deque([1.0]), collections.UserDict(a=10.0), []

    @mg.jit
    def f(x):
        if not lazy:
            lazy.append(100.0)
        return x * (queue[0] + table["a"] + lazy[0])

    assert f(1.0) == 111
    for container, key, value, want in [
        (lazy, 0, 200.0, 211),
        (queue, 0, 2.0, 212),
        (table, "a", 20.0, 222),
    ]:
        container[key] = value
        assert f(1.0) == want


def test_static_values_that_python_calls_equal_are_kept_apart():
    f = mg.jit(lambda x, setting: x * setting[0], static_argnums=1)
    assert [f(1, s).dtype for s in [(1,), (1.0,)]] == [np.int64, np.float64]
    assert [1 / f(1.0, s) for s in [(0.0,), (-0.0,)]] == [np.inf, -np.inf]


def noise(rng):
    while True:
        yield rng.normal()


MAKE, NOISE = np.random.default_rng, noise(np.random.default_rng(0))
TRACERS = {
    "jit": lambda f: mg.jit(f)(1.0),
    "to_graph": lambda f: mg.to_graph(f, 1.0)(1.0),
    "vmap": lambda f: mg.vmap(f)(np.ones(1))[0],
    "scan": lambda f: mg.scan(lambda x, _: (f(x), None), 1.0, length=1)[0],
    "while_loop": lambda f: mg.while_loop(lambda s: s[0], lambda s: (False, f(s[1])), (True, 1.0))[
        1
    ],
}


@pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS)
def test_no_trace_freezes_a_draw(trace):
    for noisy in (
        lambda x: x + MAKE().normal(),
        lambda x: x + mg.tensor(np.random.Generator(np.random.PCG64()).normal()),
        lambda x: x + scipy.stats.norm.rvs(),
        lambda x: x + next(NOISE),
    ):
        with pytest.raises(RuntimeError, match="generator"):
            trace(noisy)
    assert trace(lambda x: x + MAKE(0).normal()) == 1 + MAKE(0).normal()


def test_a_generator_passed_to_vmap_and_a_seeded_one_in_a_graph():
    with pytest.raises(RuntimeError, match="generator"):
        mg.vmap(lambda x, rng: x + rng.normal(), (0, None))(np.ones(2), MAKE(0))
    assert len(mg.to_graph(lambda x: x + MAKE(0).normal(), 1.0).nodes) == 2


def test_a_program_in_use_outlives_newer_kernels(monkeypatch):
    monkeypatch.setattr(kernels.Cache, "BUDGET", 3)
    mg.clear_caches()
    f, x = mg.jit(lambda x: x * 2), mg.ones(3)
    f(x)
    (program,) = [p for key, p in kernels.cache.entries.items() if key[0].__name__ == "call"]
    for n in range(11, 17):
        mg.negative(np.ones(n))
        f(x)
    assert program in kernels.cache.entries.values()
