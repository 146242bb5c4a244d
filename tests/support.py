"""Helpers that several test files share."""

import jax
import numpy as np
import pytest

import minigrad as mg

# Runs a test once as it is, and once with the function traced and compiled.
both_ways = pytest.mark.parametrize("run", [lambda f: f, mg.jit], ids=["tape", "graph"])


def built_in_ops():
    return {name: op for name, op in mg.registry().items() if op.family != "user"}


def assert_close(got, want, rtol=1e-9, atol=0.0):
    """Trees of the same shapes and, within the tolerances, the same values."""
    leaves, tree = jax.tree.flatten(got)
    for a, b in zip(leaves, tree.flatten_up_to(want), strict=True):
        a, b = np.asarray(a), np.asarray(b)
        assert a.shape == b.shape
        np.testing.assert_allclose(a, b, rtol=rtol, atol=atol)
