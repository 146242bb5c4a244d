"""Every family and transform, small and large, against the same work written in JAX."""

import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np

import minigrad as mg
from tests.benchmarks.timing import duration, header, race, ratio, row

TRANSFORMS = ["grad", "jvp", "jacrev", "jacfwd", "hessian", "vmap", "checkpoint", "jit", "nn"]
OURS = SimpleNamespace(**vars(mg), np=mg, array_of=mg.tensor)
THEIRS = SimpleNamespace(
    **{name: getattr(jax, name) for name in TRANSFORMS},
    **{name: getattr(jax.lax, name) for name in ("scan", "cond", "while_loop")},
    np=jnp,
    array_of=jnp.asarray,
    linalg=jnp.linalg,
    logsumexp=jax.nn.logsumexp,
)


def gradient_of(f):
    """The work of differentiating the squared sum of `f(lib, x)`."""
    return lambda m, x: m.grad(lambda x: (f(m, x) ** 2).sum())(x)


def positive_definite(m, x):
    return x @ x.T + m.np.eye(len(x), dtype=x.dtype)


def layer(m, w, v):
    return m.np.tanh(w @ m.np.tanh(w @ v))


JITTED_LAYER = [m.jit(lambda w, m=m: layer(m, w, w)) for m in (THEIRS, OURS)]


def rnn(m, x):
    return m.scan(lambda h, row: (m.np.tanh(x @ h + row), h), x[0], x)[1]


def relax(m, x):
    step = lambda s: (s[0] + 1, m.np.tanh(x @ s[1] + x[0]))
    return m.while_loop(lambda s: s[0] < 50, step, (0, x[1]))[1]


def relax_by_scan(m, x):
    return m.scan(lambda h, _: (m.np.tanh(x @ h + x[0]), None), x[1], length=50)[0]


def relax_up_to_a_bound(m, x):
    """What JAX needs when the trips are not known: a scan whose spare steps change nothing."""

    def step(s, _):
        return (s[0] + 1, m.np.where(s[0] < 50, m.np.tanh(x @ s[1] + x[0]), s[1])), None

    return m.scan(step, (0, x[1]), length=64)[0][1]


def adam_step(m, x):
    g = m.grad(lambda w: (layer(m, w, x) ** 2).sum())(x)
    if m is OURS:
        optimizer = mg.optim.adam(0.01, eps=1e-3)
        return mg.optim.apply_updates(x, optimizer.update(g, optimizer.init(x))[0])
    mean, square = 0.9 * jnp.zeros_like(x) + 0.1 * g, 0.999 * jnp.zeros_like(x) + 0.001 * g * g
    return x - 0.01 * (mean / (1 - 0.9)) / (jnp.sqrt(square / (1 - 0.999)) + 1e-3)


def attention(m, x):
    return mg.nn.attention(x, x, x) if m is OURS else jax.nn.softmax(x @ x.T / len(x) ** 0.5) @ x


def order(x):
    return np.random.default_rng(0).integers(0, len(x), len(x))


def cross_entropy(m, x):
    if m is OURS:
        return mg.nn.sparse_softmax_cross_entropy(x, order(x))
    return -jnp.take_along_axis(jax.nn.log_softmax(x), order(x)[:, None], 1)


WORK = {
    "exp, log, sqrt, divide": gradient_of(
        lambda m, x: m.np.log(1 + m.np.exp(x)) / m.np.sqrt(2 + x)
    ),
    "tanh, sin, power": gradient_of(lambda m, x: m.np.tanh(x) * m.np.sin(x) ** 3),
    "tanh alone": gradient_of(lambda m, x: m.np.tanh(x)),
    "where, maximum, abs": gradient_of(
        lambda m, x: m.np.where(x > 0, m.np.exp(x), m.np.maximum(abs(x), 0.01))
    ),
    "sum, mean, max, var": gradient_of(lambda m, x: x.sum(0) + x.mean(1) + x.max(0) + x.var(1)),
    "logsumexp, cumsum, prod": gradient_of(
        lambda m, x: m.logsumexp(x.cumsum(0), 1) + (1 + x).prod(0)
    ),
    "matmul, einsum": gradient_of(lambda m, x: m.np.einsum("ij,kj->ik", x @ x, x)),
    "reshape, concatenate, pad": gradient_of(
        lambda m, x: m.np.pad(m.np.concatenate([x, x.T]), 1).reshape(-1)
    ),
    "slices and rows": gradient_of(lambda m, x: x[1:, ::2] * x[:-1, ::2] + x[3, ::2]),
    "gather, scatter": gradient_of(lambda m, x: x.at[order(x)].add(x[order(x)])),
    "sort": gradient_of(lambda m, x: m.np.sort(x, axis=1) * x),
    "gelu, sigmoid, softplus": gradient_of(
        lambda m, x: m.nn.gelu(x) * m.nn.sigmoid(x) + m.nn.softplus(x)
    ),
    "softmax, attention": gradient_of(lambda m, x: m.nn.log_softmax(attention(m, x))),
    "log_softmax alone": gradient_of(lambda m, x: m.nn.log_softmax(x)),
    "sparse cross-entropy": gradient_of(cross_entropy),
    "norm": gradient_of(lambda m, x: m.linalg.norm(x, axis=1)),
    "solve, slogdet": gradient_of(
        lambda m, x: m.linalg.solve(a := positive_definite(m, x), x) + m.linalg.slogdet(a)[1]
    ),
    "cholesky": gradient_of(lambda m, x: m.linalg.cholesky(positive_definite(m, x)) + x),
    "eigh, svd": gradient_of(
        lambda m, x: m.linalg.eigvalsh(x + x.T) + m.linalg.svd(x, compute_uv=False)
    ),
    "jvp": lambda m, x: m.jvp(lambda w: layer(m, w, x), (x,), (x,)),
    "jacrev": lambda m, x: m.jacrev(lambda v: layer(m, x, v))(x[0]),
    "jacfwd": lambda m, x: m.jacfwd(lambda v: layer(m, x, v))(x[0]),
    "hessian": lambda m, x: m.hessian(lambda v: layer(m, x, v).sum())(x[0]),
    "vmap of grad": lambda m, x: m.vmap(m.grad(lambda v: layer(m, x, v).sum()))(x),
    "grad of vmap": gradient_of(lambda m, x: m.vmap(lambda v: layer(m, x, v))(x)),
    "checkpoint": gradient_of(lambda m, x: m.checkpoint(lambda w: layer(m, w, w))(x)),
    "grad of jit": gradient_of(lambda m, x: JITTED_LAYER[m is OURS](x)),
    "cond": gradient_of(lambda m, x: m.cond(x[0, 0] < 9, lambda w: layer(m, w, w), lambda w: w, x)),
    "scan": gradient_of(rnn),
    "while_loop; JAX scans to a bound": gradient_of(
        lambda m, x: (relax if m is OURS else relax_up_to_a_bound)(m, x)
    ),
    "while_loop; JAX is told the trips": gradient_of(
        lambda m, x: (relax if m is OURS else relax_by_scan)(m, x)
    ),
    "Adam step": adam_step,
}
SIZES = [(8, np.float64), (400, np.float32), (400, np.float64)]


def matrix(n, dtype):
    return (np.random.default_rng(0).uniform(-1, 1, (n, n)) / n**0.5).astype(dtype)


def compare(work, x, jitted):
    calls = {}
    for name, m in {"minigrad": OURS, "JAX": THEIRS}.items():
        f = functools.partial(work, m)
        calls[name] = functools.partial(m.jit(f) if jitted else f, m.array_of(x))
    return cell(race(calls, rounds=5))


def cell(times):
    return f"{ratio(times['JAX'], times['minigrad'])} ({duration(times['minigrad'])})"


def graph_run(n, dtype):
    with mg.Graph() as graph:
        w = mg.placeholder((n, n), dtype)
        dw = mg.gradients(mg.sum(layer(OURS, w, w)), w)
    theirs = jax.jit(jax.grad(lambda w: layer(THEIRS, w, w).sum()))
    x, tensor = jnp.asarray(matrix(n, dtype)), mg.tensor(matrix(n, dtype))
    return cell(race({"minigrad": lambda: graph.run(dw, {w: tensor}), "JAX": lambda: theirs(x)}))


def main(only=""):
    sizes = [f"{n}x{n} {dtype.__name__}" for n, dtype in SIZES]
    header("work", *(f"{mode}, {size}" for mode in ("tape", "jit") for size in sizes))
    for name, work in WORK.items():
        if only in name:
            row(
                name,
                *(
                    compare(work, matrix(*size), jitted)
                    for jitted in (False, True)
                    for size in SIZES
                ),
            )
            mg.clear_caches()
            jax.clear_caches()
    if only in "graph.run":
        row("graph.run", *["-"] * len(SIZES), *(graph_run(*size) for size in SIZES))
