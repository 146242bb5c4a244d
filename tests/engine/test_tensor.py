import copy
import inspect
import math
import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import minigrad as mg
from tests.support import assert_close, both_ways


def test_attributes_and_conversions():
    x = mg.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    assert (x.shape, x.dtype, x.ndim, x.size, len(x)) == ((2, 3), np.float64, 2, 6, 2)
    assert x.T.shape == x.mT.shape == x.reshape(3, 2).shape == x.transpose(1, 0).shape == (3, 2)
    assert [row.tolist() for row in x] == x.numpy().tolist()
    assert f"{x.sum():.3f} {x[0]:.1f}" == "21.000 [1.0 2.0 3.0]"
    assert ["a", "b"][mg.tensor(1)] == "b"
    assert 5.0 in x and (x == None) is False  # noqa: E711
    assert repr(x[0].astype("float32")) == "tensor([1., 2., 3.], dtype=float32)"


@pytest.mark.parametrize(
    "data", ["1.0", None, [1.0, "a"], {"a": 1}, np.ma.array([1.0], mask=[True])]
)
def test_what_is_not_numbers_is_refused(data):
    with pytest.raises(TypeError, match=r"numeric|mask"):
        mg.tensor(data)


def test_assignment_points_to_at():
    with pytest.raises(TypeError, match=r"\.at\[i\]\.set"):
        mg.tensor([1.0])[0] = 1


@both_ways
def test_python_floats_give_way_to_float32(run):
    x = np.ones(3, np.float32)
    value, (dx, dc) = run(mg.value_and_grad(lambda x, c: mg.sum(x * mg.sin(c) + 2.0), (0, 1)))(
        x, 0.5
    )
    assert (value.dtype, dx.dtype, dc.dtype) == (np.float32, np.float32, np.float64)


@pytest.mark.parametrize("size", [3, 100_000])
def test_later_writes_to_an_operand_change_nothing(size):
    x = mg.ones(size)
    for _ in range(20):
        array = np.full(size, 2.0)
        with mg.Tape(x) as tape:
            y = mg.sum(x * array)
        kept = mg.tensor(array)
        array[:] = 7.0
        assert y == 2 * size and mg.all(tape.gradient(y, x) == 2) and mg.all(kept == 2)
    kept.numpy()[:] = 0
    assert mg.all(kept == 2)


def test_numpy_functions_keep_the_gradient():
    a, x = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([0.1, 0.2])

    def f(x):
        assert np.allclose(x, [0.1, 0.2]) and np.shape(x) == (2,)
        return np.sum(a @ np.sin(x)) + np.linalg.norm(x) + np.float64(2) * np.concatenate([x, x])[0]

    assert_close(mg.grad(f)(x), a.sum(0) * np.cos(x) + x / np.linalg.norm(x) + [2, 0])
    assert_close(mg.grad(lambda x: mg.sum(jnp.asarray(a[0]) * x))(x), a[0])
    assert_close(mg.grad(lambda x: mg.tensor([[x[0], 1.0], [x[1], x[0]]]).sum())(x), [2.0, 1.0])


CUTS = [
    float,
    math.sin,
    np.asarray,
    np.median,
    np.emath.sqrt,
    pickle.dumps,
    jnp.asarray,
    jnp.sin,
    np.from_dlpack,
    lambda x: x.item(),
    lambda x: x.numpy(),
    lambda x: np.array([x, x]),
    lambda x: np.add(1.0, x, out=np.zeros(())),
    lambda x: mg.to_jax(lambda: x * 2)(),
]


@pytest.mark.parametrize("cut", CUTS)
def test_cutting_a_gradient_raises(cut):
    for transform in (mg.grad, mg.jacfwd):
        with pytest.raises((TypeError, ValueError), match="stop_gradient"):
            transform(lambda x: cut(x * 2))(1.0)


def test_looking_at_a_watched_tensor_is_fine():
    x = mg.tensor(2.0)
    with mg.Tape(x) as tape:
        y = x * x if x > 0 else x
        assert f"{y} {y:.1f} {y!r}" == "4.0 4.0 tensor(4.)"
        assert float(mg.stop_gradient(y)) == 4
        y = copy.deepcopy({"y": copy.copy(y)})["y"]
    assert float(y) == 4 and tape.gradient(y, x) == 4


def test_jax_transforms_name_their_remedy():
    with pytest.raises(TypeError, match="to_jax"):
        jax.grad(lambda x: mg.sin(x))(1.0)
    f = mg.to_jax(lambda x: x * mg.stop_gradient(x))
    assert jax.jit(jax.grad(f))(3.0) == 3.0


def test_pickling_and_saving(tmp_path):
    tree = {"w": mg.tensor([1.0, 2.0], "float32"), "rate": mg.tensor(0.1), "op": mg.sin}
    loaded = pickle.loads(pickle.dumps(tree))
    assert (loaded["w"] * loaded["rate"]).dtype == np.float32 and loaded["op"] is mg.sin
    np.savez(tmp_path / "saved.npz", w=tree["w"])
    assert np.load(tmp_path / "saved.npz")["w"].tolist() == [1, 2]


def test_shape_mismatch_names_the_op_and_both_shapes():
    with pytest.raises(ValueError, match=r"matmul.*\(2, 3\).*\(4, 5\)"):
        mg.ones((2, 3)) @ mg.ones((4, 5))
    with pytest.raises(TypeError, match="'out'"):
        mg.sum(mg.ones(2), out=None)


def test_an_ops_source_shows_kernel_and_rule():
    source = inspect.getsource(mg.sin)
    assert "jnp.sin(x)" in source and "g * cos(x)" in source


def test_import_is_light_and_changes_one_setting():
    script = """
import sys, jax
before = dict(jax.config.values)
import minigrad
print([k for k, v in before.items() if jax.config.values[k] != v])
print([m for m in ("matplotlib", "ipywidgets", "pygraphviz") if m in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert done.stdout.splitlines() == ["['jax_enable_x64']", "[]"], done.stderr


def test_a_float_behaves_alike_however_often_it_is_used():
    x = mg.ones(2, np.float32)
    by_jax = jax.jit(mg.to_jax(lambda x: sum(x * 0.375 for _ in range(40))))
    assert by_jax(np.float32(1)) == 15
    for _ in range(40):
        assert (x * 0.375).dtype == np.float32 and mg.tensor(0.375) == 0.375
        assert 1 / mg.tensor(0.0) == np.inf and 1 / mg.tensor(-0.0) == -np.inf
