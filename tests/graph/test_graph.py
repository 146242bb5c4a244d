import numpy as np
import pytest

import minigrad as mg
from tests.support import assert_close


def regression():
    with mg.Graph() as graph:
        x = mg.placeholder(("batch", 3), name="x")
        t = mg.placeholder((None,), name="t")
        w = mg.placeholder((3,), name="w")
        with mg.name_scope("model"), mg.name_scope("loss"):
            loss = mg.mean((x @ w - t) ** 2)
        dw = mg.gradients(loss, w)
    return graph, x, loss, dw


@pytest.mark.parametrize("n", [1, 4])
def test_differentiated_once_and_run_at_any_length(n):
    graph, x, loss, dw = regression()
    X, t, w = np.arange(3.0 * n).reshape(n, 3), np.ones(n), np.array([1.0, -1.0, 2.0])
    got = graph.run({"loss": loss, "dw": [dw]}, {x: X, "t": t, "w": w.tolist()})
    assert_close(got, {"loss": np.mean((X @ w - t) ** 2), "dw": [2 * X.T @ (X @ w - t) / n]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w": None}, "need a feed.*'w'"),
        ({"w": np.ones(4)}, r"'w' has shape \(3,\), but was fed shape \(4,\)"),
        ({"x": np.ones(3)}, "'x' has shape"),
        ({"t": np.ones(1)}, "'t'.*needs 2.*'x'"),
        ({"t": np.ones(2, complex)}, "'t' holds float64"),
        ({"t": ["a", "b"]}, "feed for 't'"),
        ({"typo": 1.0}, "no tensor named 'typo'"),
    ],
)
def test_a_bad_feed_is_named(change, message):
    graph, _, loss, _ = regression()
    feeds = {"x": np.ones((2, 3)), "t": np.ones(2), "w": np.ones(3)} | change
    with pytest.raises((TypeError, ValueError), match=message):
        graph.run(loss, {k: v for k, v in feeds.items() if v is not None})


def test_names_and_printing():
    graph, *_ = regression()
    with graph:
        first, second = mg.sin(graph["w"]), mg.sin(graph["w"])
    names = [node.name for node in graph.nodes]
    assert (first.name, second.name) == ("sin", "sin_1") and len(set(names)) == len(names)
    assert any(name.startswith("gradients/model/loss/matmul/") for name in names)
    assert "model/loss/matmul: float64[batch] = matmul(x, w)" in str(graph)
    assert "stablehlo.sine" in graph.stablehlo(first)
    assert graph.run("sin", {"w": np.zeros(3)}).tolist() == [0, 0, 0]


def test_several_outputs_are_summed_and_stop_gradient_blocks_one_edge():
    with mg.Graph() as graph:
        x = mg.placeholder(())
        square = x**2
        both = mg.gradients([square, square**4], x)
        blocked = mg.gradients(mg.stop_gradient(square) * square, x)
    weighted = mg.gradients([square, x], [x], [2.0, 10.0])
    assert graph.run([both, blocked, weighted], {x: 3}) == [17502, 54, [22]]


def test_unknown_lengths_in_reshape_broadcasts_and_loops():
    def f(x, y):
        centred = mg.reshape(x - mg.mean(x, 0), (-1,))
        total, _ = mg.scan(lambda c, row: (mg.sin(c + row[0] * row[1]), None), 0.0, x)
        grown = mg.while_loop(lambda v: mg.sum(v) < 50, lambda v: v * 2 + y, y)
        joined = mg.concatenate([centred, mg.vmap(mg.dot)(x, x) * grown])
        return mg.sum(joined**2) / x.shape[0] + total + mg.var(y)

    with mg.Graph() as graph:
        x, y = mg.placeholder((None, 2)), mg.placeholder((None,))
        gradients = mg.gradients(f(x, y), (x, y))
    for n in (1, 3):
        X, Y = np.arange(2.0 * n).reshape(n, 2), np.arange(1.0, n + 1)
        assert_close(graph.run(gradients, {x: X, y: Y}), mg.grad(f, (0, 1))(X, Y))


def test_a_length_alone_can_call_for_a_feed():
    with mg.Graph() as graph:
        x = mg.placeholder((None,), name="x")
        ones = mg.gradients(mg.sum(x), x)
    with pytest.raises(ValueError, match="'x'"):
        graph.run(ones)


def test_symbols_explain_themselves():
    with mg.Graph():
        x = mg.placeholder((), name="x")
        with pytest.raises(mg.SymbolError, match=r"mg\.cond or mg\.where"):
            bool(x > 0)
        with pytest.raises(mg.SymbolError, match="no value"):
            float(x)
        with pytest.raises(ValueError, match=r"add.*\(2,\).*\(3,\)"):
            mg.placeholder(2) + mg.placeholder(3)
    for use in (mg.sin, float, mg.jit(mg.sin), lambda x: mg.jit(lambda: x + 1)()):
        with pytest.raises(mg.SymbolError, match="outside its graph"):
            use(x)
    with pytest.raises(RuntimeError, match=r"with mg\.Graph"):
        mg.placeholder(())


def test_a_gradient_keeps_the_checks_of_its_ops_and_others_are_not_run():
    with mg.Graph() as graph:
        x, i = mg.placeholder(3), mg.placeholder((), int)
        slope, other = mg.gradients(x[i], x), x * 2
    with pytest.raises(IndexError, match="5"):
        graph.run(slope, {x: np.ones(3), i: 5})
    assert graph.run(other, {x: np.ones(3), i: 5}).tolist() == [2, 2, 2]


def test_graphs_are_functions():
    w = mg.tensor(3.0)
    graph = mg.to_graph(lambda p: {"y": w * p["x"] ** 2}, {"x": 1.0})
    f = lambda x: graph({"x": x})["y"]
    for candidate in (f, lambda x: graph.optimize()({"x": x})["y"], mg.to_graph(f, 1.0)):
        with mg.Tape(w) as tape:
            y = candidate(2.0)
        assert (y, tape.gradient(y, w), mg.hessian(candidate)(2.0)) == (12, 4, 6)
    assert mg.vmap(f)(np.array([1.0, 2.0])).tolist() == [3, 12]


def ops_of(graph):
    return [node.op.name for node in graph.nodes if node.inputs]


def test_each_pass():
    def f(x):
        mg.cos(x)
        return (mg.sin(x) * 1.0 + mg.sin(x)) * mg.exp(0.0) + x * 0.0

    graph = mg.to_graph(f, np.ones(2))
    assert "exp" not in ops_of(mg.passes.fold_constants(graph))
    assert "cos" not in ops_of(mg.passes.remove_dead_nodes(graph))
    assert ops_of(mg.passes.merge_common_subexpressions(graph)).count("sin") == 1
    assert ops_of(mg.passes.apply_identities(graph)).count("multiply") == 2
    assert ops_of(graph.optimize()) == ["sin", "add", "multiply", "add"] and len(ops_of(graph)) == 9
    x = np.array([1.0, np.inf])
    assert_close(graph.optimize()(x), graph(x))


def test_passes_keep_dtypes_shapes_and_rules():
    def f(x):
        with mg.override_gradient(mg.multiply, lambda g, y, a, b: 5 * g):
            steep = x * 1.0
        return steep + mg.stop_gradient(x), x + np.zeros(3), x * np.float64(1)

    x = np.float32(2)
    graph = mg.to_graph(f, x).optimize()
    assert [(y.shape, y.dtype) for y in graph(x)] == [(y.shape, y.dtype) for y in f(mg.tensor(x))]
    assert mg.grad(lambda x: graph(x)[0])(x) == 5


def test_an_optimized_graph_takes_the_same_fetches():
    graph, x, loss, dw = regression()
    feeds = {x: np.ones((2, 3)), "t": np.zeros(2), "w": np.ones(3)}
    smaller = graph.optimize()
    assert len(smaller.nodes) < len(graph.nodes)
    assert_close(smaller.run([loss, dw], feeds), graph.run([loss, dw], feeds))


def test_five_thousand_ops_compile():
    def chain(x):
        for _ in range(1250):
            x = mg.sin(x) * 1.001
        return x

    assert_close(mg.jit(mg.grad(chain))(0.5), mg.grad(chain)(0.5))


def test_a_graph_runs_from_inside_its_block():
    with mg.Graph() as graph:
        x = mg.placeholder(())
        assert graph.run(x * 2, {x: 3.0}).item() == 6


def test_a_value_that_was_read_into_a_graph_cannot_be_differentiated():
    w = mg.tensor(3.0)
    graph = mg.to_graph(lambda x: float(w) * x, 1.0)
    with mg.Tape(w), pytest.raises(mg.GradientError):
        graph(2.0)


def test_a_huge_graph_points_to_scan(monkeypatch):
    monkeypatch.setattr("minigrad.graph.call._MANY_STEPS", 2)
    with pytest.warns(UserWarning, match=r"mg\.scan"):
        mg.jit(lambda x: mg.cos(mg.cos(mg.cos(x))))(1.0)


def test_an_unknown_length_as_a_number():
    with pytest.raises(mg.SymbolError, match=r"mg\.tensor\(x\.shape"), mg.Graph():
        2 / mg.placeholder((None,)).shape[0]
    with mg.Graph() as graph:
        x = mg.placeholder((None,), "float32")
        y = 2 / mg.tensor(x.shape[0]) * x
    assert graph.run(y, {x: np.ones(4)}).tolist() == [0.5] * 4 and y.dtype == np.float32


def test_lengths_that_are_formulas_are_unified_and_checked():
    def f(x):
        return mg.sum(x[:2] * np.array([1.0, 2.0])) + mg.sum(x[::2] * x[1::2])

    with mg.Graph() as graph:
        x = mg.placeholder(("n",), name="x")
        slope = mg.gradients(f(x), x)
    for n in (2, 6):
        assert_close(graph.run(slope, {x: np.arange(n)}), mg.grad(f)(np.arange(n)))
    for n in (1, 3):
        with pytest.raises(mg.ShapeError, match="was built for shape"):
            graph.run(slope, {x: np.arange(n)})


def test_unknown_lengths_meet_in_cotangents_tangents_and_updates():
    with mg.Graph() as graph:
        x, g, t, u = (mg.placeholder((None,), name=name) for name in "xgtu")
        fetches = [
            mg.gradients(x * x, x, g),
            mg.jvp(mg.square, (x,), (t,))[1],
            mg.optim.apply_updates(x, u),
        ]
    feeds = {x: [1, 2], g: [1, 10], t: [10, 1], u: [1, 1]}
    assert_close(graph.run(fetches, feeds), [[2, 40], [20, 4], [2, 3]])
    with pytest.raises(mg.ShapeError, match="'g'"):
        graph.run(fetches, feeds | {g: [1]})


@pytest.mark.parametrize("shape", [(None, None), ("n", "n")])
@pytest.mark.parametrize("f", [mg.linalg.inv, mg.linalg.det, mg.linalg.cholesky, mg.trace])
def test_square_matrices_of_unknown_size(shape, f):
    with mg.Graph() as graph:
        a = mg.placeholder(shape)
        da = mg.gradients(f(a).sum(), a)
    for n in (2, 4):
        A = np.eye(n) + np.arange(n * n).reshape(n, n) / 100
        assert_close(graph.run(da, {a: A}), mg.grad(lambda a: f(a).sum())(A), atol=1e-14)


def test_what_depends_on_an_unknown_length_is_refused_with_a_remedy():
    for use, remedy in [
        (mg.squeeze, "needs an `axis`"),
        (lambda x: x / x.shape[0] ** 0.5, r"mg\.tensor\(x\.shape\[0\]\)"),
        (lambda x: x / np.sqrt(x.shape[0]), r"mg\.tensor\(x\.shape\[0\]\)"),
        (lambda x: x.shape[0] > 5, r"mg\.tensor\(x\.shape\[0\]\)"),
        (lambda x: mg.grad(lambda x: mg.linalg.qr(x).R.sum())(x), r"mg\.jit"),
    ]:
        with pytest.raises(TypeError, match=remedy), mg.Graph():
            use(mg.placeholder((None, 3)))


def test_an_integer_feed_never_wraps_round():
    with mg.Graph() as graph:
        i = mg.placeholder((), np.uint8, "i")
    assert graph.run(i, {i: 200}) == 200
    for value in (300, -1, np.int8(-1)):
        with pytest.raises(ValueError, match=r"'i'.*does not fit in uint8"):
            graph.run(i, {i: value})


def test_a_merged_tensor_cannot_be_fed():
    with mg.Graph() as graph:
        x = mg.placeholder(())
        a, b = mg.sin(x), mg.sin(x)
        y = a + b
    assert graph.run(y, {x: 0, a: 1}) == 1
    with pytest.raises(ValueError, match="original graph"):
        graph.optimize().run(y, {x: 0, a: 1})


def test_multiplying_a_python_number_by_one_is_dropped_unless_it_sets_the_precision():
    one = np.float64(1)
    assert len(mg.to_graph(lambda x: mg.sin(x * one), 2.0).optimize().nodes) == 2
    mixed = mg.to_graph(lambda x, y: x * one * y, 2.0, np.float32(3)).optimize()
    assert mixed(2.0, np.float32(3)).dtype == np.float64
