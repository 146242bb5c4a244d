import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
from matplotlib.figure import Figure

import minigrad as mg
from tests.support import assert_close, both_ways


def rosenbrock(x):
    return mg.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@both_ways
@pytest.mark.parametrize(
    "method", ["BFGS", "L-BFGS-B", "SLSQP", "Newton-CG", "trust-exact", "trust-constr"]
)
def test_scipy_minimize(run, method):
    second = {"hess": run(mg.hessian(rosenbrock))} if method[:3] in ("New", "tru") else {}
    f = run(mg.value_and_grad(rosenbrock))
    result = scipy.optimize.minimize(f, np.zeros(3), jac=True, method=method, tol=1e-10, **second)
    assert_close(result.x, np.ones(3), rtol=1e-4)


def test_tensors_plot():
    x, ax = mg.linspace(0, 1, 5), Figure().subplots()
    assert ax.plot(x, x**2)[0].get_xydata()[-2].tolist() == [0.75, 0.5625]
    assert ax.plot([x.sum(), x.mean()])[0].get_xydata()[:, 1].tolist() == [2.5, 0.5]
    assert len(ax.scatter(x, x, c=x).get_offsets()) == len(ax.bar(x, x)) == ax.hist(x)[0].sum() == 5
    assert ax.imshow(mg.outer(x, x)).get_array().shape == (5, 5)
    assert len(ax.contour(x, x, mg.outer(x, x)).levels) > 1
    ax.figure.canvas.draw()


GRID = np.arange(12.0).reshape(3, 4)
LAYOUTS = {
    "plain": lambda a: a,
    "transposed": lambda a: a.T,
    "strided": lambda a: a[:, ::2],
    "offset": lambda a: a[1:],
    "empty": lambda a: a[:0],
    "scalar": lambda a: a[1, 1, ...],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("name", ["numpy", "jax", "torch"])
def test_dlpack_both_ways(name, layout):
    library = {"numpy": np, "jax": jnp}.get(name) or pytest.importorskip("torch")
    x = mg.from_dlpack(layout(library.asarray(GRID.copy())))
    assert_close(x * 2, layout(GRID) * 2)
    assert_close(library.from_dlpack(x), layout(GRID))
    assert_close(library.from_dlpack(layout(mg.tensor(GRID))), layout(GRID))


def test_dlpack_does_not_copy_and_takes_any_numpy_array():
    array = jnp.arange(1000.0)
    assert np.from_dlpack(mg.from_dlpack(array)).ctypes.data == np.from_dlpack(array).ctypes.data
    for awkward in (GRID[::-1], np.broadcast_to(1.0, (2, 2))):
        assert_close(mg.from_dlpack(awkward), awkward)
