import gc
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import minigrad as mg
from minigrad.engine import fusion, kernels
from tests.support import assert_close, both_ways


def test_a_tape_answers_many_questions():
    params = {"a": mg.tensor([1.0, 2.0]), "unused": mg.tensor(5.0)}
    with mg.Tape(params) as tape:
        h = params["a"] * 3
        y = mg.sum(h * h)
        constant = mg.tensor(1.0)
    for _ in range(2):
        assert_close(tape.gradient(y, params), {"a": [18.0, 36.0], "unused": 0.0})
    assert_close(tape.gradient(y, (h, params["a"])), ([6.0, 12.0], [18.0, 36.0]))
    assert_close(tape.gradient(h, params["a"], [1.0, 10.0]), [3.0, 30.0])
    assert_close(tape.gradient(constant, params["a"]), [0.0, 0.0])
    assert "multiply(x0, 3)" in str(tape) and "[3, 6]" in str(tape)


def test_higher_orders():
    x = mg.tensor(2.0)
    with mg.Tape(x) as outer:
        with mg.Tape(x) as inner:
            y = x**3
        slope = inner.gradient(y, x)
        again = outer.gradient(slope, x)
    assert (slope, again, outer.gradient(again, x)) == (12, 12, 6)


def test_each_mistake_has_its_own_message():
    x, other, whole = mg.tensor([1.0, 2.0]), mg.tensor(1.0), mg.tensor(1)
    before = mg.sum(x)
    with pytest.raises(TypeError, match=r"mg\.tensor"):
        mg.Tape(np.ones(2))
    with mg.Tape(x, whole) as tape:
        y = x * other
        total = mg.sum(y)
        with pytest.raises(ValueError, match="before it was watched"):
            tape.watch(other)
    for args, message in [
        ((total, other), "not watched"),
        ((before, x), "outside"),
        ((total * 2, x), "outside"),
        ((total, whole), "integer"),
        ((y, x), "cotangent"),
        ((y, x, 1.0), r"shape \(\), but.*\(2,\)"),
        ((3.0, x), "must be a tensor"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            tape.gradient(*args)


def derivative(mode):
    return mg.grad if mode == "reverse" else lambda f: lambda x: mg.jvp(f, (x,), (1.0,))[1]


@both_ways
@pytest.mark.parametrize("outer", ["reverse", "forward"])
@pytest.mark.parametrize("inner", ["reverse", "forward"])
def test_nested_derivatives_never_mix(run, outer, inner):
    d, e = derivative(outer), derivative(inner)
    assert run(d(lambda x: x * e(lambda y: x + y)(1.0)))(1.0) == 1
    assert run(d(lambda x: e(lambda y: x * y)(x)))(3.0) == 1


@both_ways
def test_one_tensor_as_two_arguments(run):
    x = mg.tensor(3.0)
    assert run(lambda x: mg.grad(lambda a, b: a * b * b)(x, x))(x) == 9


def test_a_long_tape_differentiates_prints_and_frees():
    x = mg.tensor(1.0)
    with mg.Tape(x) as tape:
        y = x
        for _ in range(100_000):
            y = y + 1.0
    assert tape.gradient(y, x) == 1
    assert len(str(tape).splitlines()) == 100_002 and len(repr(tape).splitlines()) < 70
    middle = weakref.ref(tape.nodes[500].result)
    del tape
    assert middle() is None


def test_tensors_and_forward_mode_keep_no_history():
    def f(x):
        first = x * 2
        gone, total = weakref.ref(first), first + 1
        del first
        assert gone() is None
        return total

    f(mg.tensor(1.0))
    assert mg.jvp(f, (1.0,), (1.0,))[1] == 2


def test_grad_frees_values_as_it_passes_them():
    later = []

    @mg.custom_gradient
    def probe(x):
        def rule(g):
            assert later[0]() is None
            return g

        return x, rule

    def f(x):
        h = mg.sin(mg.sin(probe(x)))
        later.append(weakref.ref(h))
        return mg.sin(mg.sin(h))

    gc.disable()
    try:
        assert mg.grad(f)(0.0) == 1
    finally:
        gc.enable()


def test_threads_do_not_share_recorders():
    x, results = mg.tensor(2.0), []
    with mg.Tape(x) as tape, mg.Graph() as graph:
        thread = threading.Thread(target=lambda: results.append(float(mg.grad(mg.square)(x) * x)))
        thread.start()
        thread.join()
    assert results == [8.0] and not tape.nodes and not graph.nodes


@pytest.mark.parametrize("transform", [mg.grad, mg.jit, mg.jacfwd, mg.vmap, mg.checkpoint])
def test_an_exception_leaves_nothing_behind(transform):
    x = mg.ones(2)
    with pytest.raises(ZeroDivisionError):
        transform(lambda x: mg.sin(x) * (1 / 0))(x)
    assert float(x.sum()) == 2


@both_ways
def test_unused_elements_contribute_zero(run):
    def f(x):
        return mg.sum(mg.where(x > 0, mg.sqrt(x), x**3))

    x = np.array([-1.0, 4.0])
    assert_close(run(mg.grad(f))(x), [3, 0.25])
    assert_close(run(mg.hessian(f))(x), [[-6, 0], [0, -1 / 32]])
    assert_close(run(mg.jacrev(mg.sqrt))(np.array([0.0, 4.0])), [[np.inf, 0], [0, 0.25]])
    assert np.isnan(run(mg.grad(lambda x: mg.cos(mg.sqrt(x))))(0.0))


THROUGH = {
    "jit": mg.jit,
    "checkpoint": mg.checkpoint,
    "vmap": mg.vmap,
    "cond": lambda f: lambda x: mg.cond(x[1] > 0, f, lambda x: x, x),
    "scan": lambda f: lambda x: mg.scan(lambda c, x: (c, f(x)), None, x)[1],
    "graph": lambda f: lambda x: mg.to_graph(f, x)(x),
}


@both_ways
@pytest.mark.parametrize("through", THROUGH.values(), ids=THROUGH)
def test_masks_pass_through_bodies(run, through):
    x = np.array([0.0, 4.0])
    assert_close(run(mg.grad(lambda x: through(mg.sqrt)(x)[1]))(x), [0, 0.25])
    assert_close(run(mg.grad(lambda x: through(mg.negative)(mg.sqrt(x))[1]))(x), [0, -0.25])


def test_changing_numbers_compile_nothing_new():
    x = mg.arange(10.0)
    gradient = lambda i: mg.grad(lambda x: x[i] * (i + 0.5))(x)
    gradient(0)
    before = set(kernels.cache.entries)
    assert [gradient(i)[i].item() for i in range(1, 4)] == [1.5, 2.5, 3.5]
    assert set(kernels.cache.entries) <= before


def test_the_kernel_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(kernels.Cache, "BUDGET", 3)
    assert [mg.negative(np.ones(n)).size for n in range(11, 17)] == list(range(11, 17))
    assert len(kernels.cache.entries) == 3


def test_indexing_prints_as_it_was_written():
    x = mg.ones((4, 5))
    with mg.Tape(x) as tape:
        x[1, 1:4], x[None, :2, 3::-2], x.at[..., 0].set(7.0)
    for text in ("x0[1, 1:4]", "x0[None, :2, 3:0:-2]", "x0.at[..., 0].set(7)"):
        assert text in str(tape)


@both_ways
def test_a_tape_around_the_backward_sweep_alone_gets_the_second_derivative(run):
    x, f = mg.tensor(1.0), run(lambda x: mg.exp(x) * x)
    with mg.Tape(x) as inner:
        y = f(x)
    _, pullback = mg.vjp(lambda v: f(v * x), 1.0)
    with mg.Tape(x) as outer:
        slopes = [inner.gradient(y, x), inner.gradient(y, x), *pullback(1.0)]
    assert_close([outer.gradient(slope, x) for slope in slopes], [3 * np.e, 3 * np.e, 5 * np.e])


def test_a_value_cannot_be_a_constant_first_and_a_step_later():
    x = mg.tensor(1.0)
    with mg.Tape(x) as inner:
        y = mg.exp(x)
    with mg.Tape(x), pytest.raises(ValueError, match="Move the inner tape's block"):
        y * x + inner.gradient(y, x)


def test_rules_are_compiled_once_and_during_the_forward_pass(monkeypatch):
    x, compiled = mg.tensor(np.ones((3, 7, 2))), []
    mg.clear_caches()
    monkeypatch.setattr(fusion, "_threads", ThreadPoolExecutor())

    def listen(event, seconds, fun_name=""):
        from_earlier_test = threading.current_thread().name.startswith("minigrad")
        if "backend_compile" in event and "pull_back" in fun_name and not from_earlier_test:
            compiled.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        with mg.Tape(x) as tape:
            y = mg.sum(mg.sin(mg.exp(x)))
        before = set(kernels.cache.entries)
        assert_close(tape.gradient(y, x), np.full(x.shape, np.e * np.cos(np.e)))
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert set(kernels.cache.entries) == before
    assert sorted(compiled) == [f"jit(pull_back_{name})" for name in ("exp", "sin", "sum")]


def test_a_missing_rule_matters_only_when_it_is_swept(monkeypatch):
    monkeypatch.setattr(mg.cosh, "rules", {})
    mg.clear_caches()
    x = mg.tensor(0.0)
    with mg.Tape(x) as tape:
        y, z = mg.cosh(x), mg.sin(x)
    assert tape.gradient(z, x) == 1
    with pytest.raises(mg.GradientError, match="no rule"):
        tape.gradient(y, x)


def test_a_thread_that_outlives_the_main_one_can_take_gradients():
    script = """
import threading
import minigrad as mg

def work():
    threading.main_thread().join()
    print(mg.grad(lambda x: mg.sin(mg.sin(x)))(0.0))

threading.Thread(target=work).start()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "1.0\n", done.stderr
