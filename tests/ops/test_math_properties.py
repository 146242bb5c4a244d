"""Broadcasting and einsum on shapes that Hypothesis draws, against NumPy and `jax.grad`."""

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import minigrad as mg
from tests.support import assert_close

BINARY = """add subtract multiply divide remainder power maximum minimum arctan2 hypot
    logaddexp""".split()  # noqa: SIM905


def quick(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


def agree(call, shapes):
    """`call(module, *arrays)` has NumPy's value and JAX's gradients."""
    rng = np.random.default_rng(0)
    xs = [rng.uniform(0.5, 2.0, shape) for shape in shapes]
    value = np.asarray(call(np, *xs))
    g = rng.normal(size=value.shape)

    def pulled_back(*xs):
        y, pullback = mg.vjp(lambda *xs: call(mg, *xs), *xs)
        return y, pullback(g)

    gradients = jax.jit(jax.grad(lambda xs: jnp.sum(g * call(jnp, *xs))))(tuple(xs))
    assert_close(mg.jit(pulled_back)(*xs), (value, gradients), atol=1e-12)


@quick(15)
@given(
    st.sampled_from(BINARY),
    mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=3),
)
def test_elementwise_ops_broadcast(name, shapes):
    agree(lambda m, a, b: getattr(m, name)(a, b), shapes.input_shapes)


@quick(10)
@given(mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2, max_side=3))
def test_matmul_broadcasts(shapes):
    agree(lambda m, a, b: m.matmul(a, b), shapes.input_shapes)


def test_matmul_with_vectors_and_empty_axes():
    for shapes in [(3, 3), (3, (3, 2)), ((2, 3), 3), ((4, 2, 3), 3), ((0, 2, 3), (3, 0))]:
        agree(lambda m, a, b: m.matmul(a, b), shapes)


@st.composite
def einsums(draw):
    """Subscripts and shapes, with repeated letters, "...", and lengths of 1 that broadcast."""
    lengths = {"i": 2, "j": 3, "K": 4, "l": 2}
    terms, shapes = [], []
    for _ in range(draw(st.integers(1, 3))):
        letters = draw(st.lists(st.sampled_from(list(lengths)), max_size=3))
        own = lengths | dict.fromkeys(draw(st.sets(st.sampled_from(list(lengths)), max_size=1)), 1)
        shape = [own[letter] for letter in letters]
        if draw(st.booleans()):
            place = draw(st.integers(0, len(letters)))
            letters.insert(place, "...")
            shape[place:place] = draw(st.sampled_from([(), (3,), (1,), (2, 1), (2, 3)]))
        terms.append("".join(letters))
        shapes.append(tuple(shape))
    subscripts = ",".join(terms)
    if draw(st.booleans()):
        output = [c for c in lengths if c in subscripts and draw(st.booleans())]
        output += ["..."] * ("..." in subscripts)
        subscripts += "->" + "".join(draw(st.permutations(output)))
    return subscripts, shapes


@quick(20)
@given(einsums())
@example(("i,i->", [(2,), (1,)]))
@example(("iji, ij -> j", [(1, 3, 1), (2, 3)]))
@example(("ij,j", [(2, 0), (1,)]))
def test_einsum(case):
    subscripts, shapes = case
    agree(lambda m, *xs: m.einsum(subscripts, *xs), shapes)
