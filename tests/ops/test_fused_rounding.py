"""Under jit, XLA may round one expression differently in each loop that repeats it."""

import numpy as np
import pytest
from scipy import special

import minigrad as mg
from tests.support import assert_close

SHAPES = [(8, 4), (200, 200)]
EXTREMES = {
    "max": lambda z: z.max(1),
    "min": lambda z: z.min(),
    "max_pool": lambda z: mg.nn.max_pool(z.reshape(2, len(z) // 2, -1, 2), 2),
    "segment_min": lambda z: mg.segment_min(z, np.arange(len(z)) % 2, 2),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", EXTREMES)
def test_an_extreme_finds_its_place_again(name, shape):
    def f(x, b):
        product = x * b  # with a second use it is rounded, and with one it is fused into the sum
        return mg.sum(EXTREMES[name](product + b) ** 2) + 0.01 * mg.sum(product**2)

    x, b = np.random.default_rng(0).normal(size=(2, *shape))
    right = mg.grad(f)(x, b)
    assert_close(mg.jit(mg.grad(f))(x, b), right, atol=1e-12)
    assert_close(mg.grad(mg.jit(f))(x, b), right, atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_log_softmax_of_a_product(shape, dtype):
    x = np.random.default_rng(0).normal(scale=300, size=shape).astype(dtype)
    right, eps = special.log_softmax(x * 1.7, -1), np.finfo(dtype).eps
    assert_close(mg.jit(lambda x: mg.nn.log_softmax(x * 1.7))(x), right, atol=4000 * eps)
    loss = mg.jit(lambda x: mg.nn.sparse_softmax_cross_entropy(x * 1.7, np.zeros(len(x), int)))
    assert_close(loss(x), -right[:, 0], atol=4000 * eps)
