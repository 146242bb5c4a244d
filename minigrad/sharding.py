"""Spreading tensors over devices. XLA then splits each kernel to match, gradients included."""

from __future__ import annotations

from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.lib.array_utils import normalize_axis_index

from minigrad.engine import MOVES, Array, Op


def _kernel(x: Array, axis: int) -> Array:
    devices, axes = jax.devices(), []
    if x.ndim:  # a scalar is copied to all
        axes = [None] * normalize_axis_index(axis, x.ndim) + ["shards"]
        if isinstance(x.shape[axis], int) and x.shape[axis] % len(devices):
            raise ValueError(f"axis {axis} does not split evenly over {len(devices)} devices.")
    sharding = NamedSharding(Mesh(devices, ("shards",)), PartitionSpec(*axes))
    return jax.lax.with_sharding_constraint(x, sharding)


_shard = Op(_kernel, MOVES, "shard")
_shard.built_in = True
_shard.rule(lambda g, y, x: g)


def shard(tree: Any, axis: int = 0) -> Any:
    """Each array of the tree, split evenly along `axis` over all of JAX's devices.

    Shard a batch, and a training step on it is data-parallel. With several processes, each
    passes the same whole batch.

    >>> mg.shard({"x": np.ones((8, 2))})["x"].shape
    (8, 2)
    """
    return jax.tree.map(lambda x: _shard(x, axis), tree)
