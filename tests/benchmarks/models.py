"""The benchmark's models, written once over a few functions that each library supplies."""

import itertools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np

import minigrad as mg


def minigrad():
    return SimpleNamespace(
        array=mg.tensor,
        grad=mg.grad,
        sin=mg.sin,
        tanh=mg.tanh,
        relu=mg.nn.relu,
        loss=lambda z, labels: mg.mean(mg.nn.sparse_softmax_cross_entropy(z, labels)),
        conv=lambda x, w: mg.nn.conv(x, w, padding="SAME"),
        pool=lambda x: mg.nn.max_pool(x, 2),
    )


def jax_():
    layout, window = ("NHWC", "HWIO", "NHWC"), (1, 2, 2, 1)
    return SimpleNamespace(
        array=jnp.asarray,
        grad=jax.grad,
        sin=jnp.sin,
        tanh=jnp.tanh,
        relu=jax.nn.relu,
        loss=lambda z, labels: (
            -jnp.take_along_axis(jax.nn.log_softmax(z), labels[:, None], 1).mean()
        ),
        conv=lambda x, w: jax.lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, layout),
        pool=lambda x: jax.lax.reduce_window(x, -np.inf, jax.lax.max, window, window, "VALID"),
    )


def pytorch():
    import torch
    from torch.nn import functional

    def grad(f):
        def gradient(params, *rest):
            leaves = [p.detach().requires_grad_() for p in params]
            return list(torch.autograd.grad(f(leaves, *rest), leaves))

        return gradient

    def channels_first(f):  # these permutations copy nothing: PyTorch has a channels-last format
        return lambda x, *rest: f(x.permute(0, 3, 1, 2), *rest).permute(0, 2, 3, 1)

    return SimpleNamespace(
        array=torch.tensor,
        grad=grad,
        sin=torch.sin,
        tanh=torch.tanh,
        relu=torch.relu,
        loss=functional.cross_entropy,
        conv=channels_first(lambda x, w: functional.conv2d(x, w.permute(3, 2, 0, 1), padding=1)),
        pool=channels_first(lambda x: functional.max_pool2d(x, 2)),
    )


def autograd():
    import autograd.numpy as anp
    from autograd import grad
    from autograd.scipy.special import logsumexp

    def conv(x, w):
        padded, (_, height, width, _) = (
            anp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], "constant"),
            x.shape,
        )
        shifts = itertools.product(range(3), repeat=2)
        return sum(
            anp.tensordot(padded[:, i : i + height, j : j + width], w[i, j], 1) for i, j in shifts
        )

    def pool(x):
        batch, height, width, channels = x.shape
        return anp.max(x.reshape(batch, height // 2, 2, width // 2, 2, channels), axis=(2, 4))

    return SimpleNamespace(
        array=np.asarray,
        grad=grad,
        sin=anp.sin,
        tanh=anp.tanh,
        relu=lambda x: anp.maximum(x, 0),
        loss=lambda z, labels: anp.mean(logsumexp(z, axis=1) - z[np.arange(len(labels)), labels]),
        conv=conv,
        pool=pool,
    )


LIBRARIES = {"minigrad": minigrad, "JAX": jax_, "PyTorch": pytorch, "autograd": autograd}


def _normal(rng, *shape, fan_in=1):
    return (rng.normal(size=shape) / fan_in**0.5).astype(np.float32)


def chain(lib, ops=250):
    def f(params):
        x = params[0]
        for _ in range(ops // 5):
            x = lib.tanh(lib.sin(x) * 0.5 + x) + 0.01
        return x.sum()

    return f, [[_normal(np.random.default_rng(0), 16)]]


def mlp(lib, widths, batch, activation):
    def f(params, x, labels):
        for w, b in zip(params[:-2:2], params[1:-2:2], strict=True):
            x = getattr(lib, activation)(x @ w + b)
        return lib.loss(x @ params[-2] + params[-1], labels)

    rng = np.random.default_rng(0)
    layers = [
        (_normal(rng, a, b, fan_in=a), _normal(rng, b)) for a, b in itertools.pairwise(widths)
    ]
    params = [p for layer in layers for p in layer]
    return f, [params, _normal(rng, batch, widths[0]), rng.integers(0, widths[-1], batch)]


def small_mlp(lib):
    return mlp(lib, (2, 16, 16, 2), 32, "tanh")


def large_mlp(lib, batch=256):
    return mlp(lib, (784, 512, 512, 10), batch, "relu")


def cnn(lib, batch=64):
    def f(params, x, labels):
        for w in params[:2]:
            x = lib.pool(lib.relu(lib.conv(x, w)))
        return lib.loss(x.reshape(batch, -1) @ params[2], labels)

    rng = np.random.default_rng(0)
    shapes = [(3, 3, 1, 16), (3, 3, 16, 32), (7 * 7 * 32, 10)]
    params = [_normal(rng, *shape, fan_in=np.prod(shape[:-1]).item()) for shape in shapes]
    return f, [params, _normal(rng, batch, 28, 28, 1), rng.integers(0, 10, batch)]


def gradient_call(library, model, jitted=False, **size):
    """A function of no arguments that takes the model's gradient in this library."""
    lib = LIBRARIES[library]()
    f, args = model(lib, **size)
    args, gradient = jax.tree.map(lib.array, args), lib.grad(f)
    if jitted and library in ("minigrad", "JAX"):
        gradient = (mg.jit if library == "minigrad" else jax.jit)(gradient)
    return lambda: gradient(*args)
