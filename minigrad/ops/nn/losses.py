"""Losses. Each cross-entropy takes logits, and gives one loss per example."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.engine import (
    ELEMENTWISE,
    NO_GRADIENT,
    READS_MASK,
    REDUCES,
    Array,
    Tensor,
    composed,
    example,
    integers,
    op,
    reals,
    require,
)
from minigrad.engine.masks import Cotangent
from minigrad.ops.array import expand_dims
from minigrad.ops.math import square
from minigrad.ops.nn.activations import floating, sigmoid
from minigrad.ops.nn.probabilities import (
    balanced,
    below_the_largest,
    log_softmax,
    softmax,
    softmax_rule,
)


def require_below(count: Any, numbers: Array, what: str) -> None:
    """In a kernel: insist on integers from 0 to `count - 1`. JAX would clamp or wrap the rest."""
    if numbers.size != 0 and not jnp.issubdtype(numbers.dtype, jnp.integer):  # [] holds floats
        raise TypeError(f"each {what} must be an integer, not {numbers.dtype}. Use .astype(int).")
    numbers = numbers.astype(jnp.int64)  # a narrower type may not hold `count`
    message = f"{what} {{value}} is out of range: it must be at least 0 and below {count}."
    require((numbers >= 0) & (numbers < count), IndexError, message, numbers)


def _without(axis: int, logits: Array) -> tuple[Any, ...]:
    """The shape with one entry per example."""
    axis = np.lib.array_utils.normalize_axis_index(axis, logits.ndim)
    return logits.shape[:axis] + logits.shape[axis + 1 :]


def _weighted(weight: Array, cost: Array) -> Array:
    """weight * cost, but an outcome that never happens costs nothing, even at infinite cost."""
    return weight * jnp.where((weight == 0) & jnp.isinf(cost), 0, cost)


@example(integers(2, 3, high=4), 4)
@op(NO_GRADIENT)
def one_hot(x: Array, num_classes: int, *, dtype: Any = float, axis: int = -1) -> Array:
    """For each label, a row of zeros with a 1 at that label. One out of range is an IndexError.

    >>> mg.nn.one_hot([2, 0], 3)
    tensor([[0., 0., 1.],
            [1., 0., 0.]])
    """
    require_below(num_classes, x, "label")
    return jax.nn.one_hot(x.astype(jnp.int64), num_classes, dtype=dtype, axis=axis)


@example(reals(2, 3))
@composed
def l2_loss(x: Tensor) -> Tensor:
    """Half the sum of squares.

    >>> mg.nn.l2_loss([3.0, 4.0])
    tensor(12.5)
    """
    return square(x).sum() / 2


@example(reals(2, 3), reals(2, 3, low=0, high=1))
@op(REDUCES)
def softmax_cross_entropy(logits: Array, labels: Array, axis: int = -1) -> Array:
    """-sum(labels * log_softmax(logits)), for `labels` that give each class's probability.

    A class whose label is 0 adds nothing, even if its logit is -inf.

    >>> mg.nn.softmax_cross_entropy([[0.0, 0.0, -np.inf]], [[1.0, 0.0, 0.0]])
    tensor([0.69314718])
    """
    if labels.shape != logits.shape:
        remedy = "Give one probability per class."
        if labels.shape == _without(axis, logits):
            remedy = "For class numbers, use sparse_softmax_cross_entropy."
        raise ValueError(f"labels must have the shape of the logits. {remedy}")
    return jnp.sum(_weighted(labels, -log_softmax.kernel(logits, axis)), axis)


@softmax_cross_entropy.rule
def _(g: Tensor, y: Tensor, logits: Tensor, labels: Tensor, axis: int) -> Tensor:
    # The textbook's p - labels is right only if the labels sum to 1.
    p = softmax(logits, axis)
    return expand_dims(g, axis) * balanced(p * labels.sum(axis, keepdims=True) - labels, p, axis)


@softmax_cross_entropy.rule_for("labels")
def _(g: Tensor, y: Tensor, logits: Tensor, labels: Tensor, axis: int) -> Tensor:
    return -expand_dims(g, axis) * log_softmax(logits, axis)


@example(reals(2, 3, 4), integers(2, 3, high=4))
@op(REDUCES)
def sparse_softmax_cross_entropy(logits: Array, labels: Array, axis: int = -1) -> Array:
    """-log_softmax(logits)[label], for `labels` that give each example's class as an integer.

    >>> mg.nn.sparse_softmax_cross_entropy([[0.0, 0.0], [9.0, 9.0]], [0, 1])
    tensor([0.69314718, 0.69314718])
    """
    if labels.shape != _without(axis, logits):
        remedy = "Give one class number per example."
        if labels.shape == logits.shape:
            remedy = "For one-hot labels or probabilities, use softmax_cross_entropy."
        raise ValueError(f"labels must have shape {_without(axis, logits)}. {remedy}")
    require_below(logits.shape[axis], labels, "label")
    _, own, others = _split_at_labels(logits, labels, axis)
    # The log of the sum of all terms. Where the label leads, its term is 1, and drops out exactly.
    return (jnp.log1p(others.sum(axis, keepdims=True) + (jnp.exp(own) - 1)) - own).squeeze(axis)


def _split_at_labels(logits: Array, labels: Array, axis: int) -> tuple[Array, Array, Array]:
    """Where the labels are, their scores, and the exponentials of the other scores."""
    scores, labels = below_the_largest(logits, axis), labels.astype(int)
    is_label = jax.nn.one_hot(labels, scores.shape[axis], dtype=bool, axis=axis)
    own = jnp.take_along_axis(scores, jnp.expand_dims(labels, axis), axis, mode="clip")
    return is_label, own, jnp.where(is_label, 0, jnp.exp(scores))


@sparse_softmax_cross_entropy.rule
def _(g: Tensor, y: Tensor, logits: Tensor, labels: Tensor, axis: int) -> Tensor:
    return expand_dims(g, axis) * softmax_error(logits, labels, axis)


@example(reals(2, 3, 4), integers(2, 4, high=3), 1)
@op(READS_MASK)
def softmax_error(logits: Array, labels: Array, axis: int = -1) -> Array:
    """softmax(logits) - one_hot(labels), the slopes of the sparse cross-entropy.

    The label's p - 1 would round to 0 for a confident, right answer. It is minus the other p.

    >>> mg.registry()["softmax_error"]([0.0, 50.0], 1)
    tensor([ 1.92874985e-22, -1.92874985e-22])
    """
    is_label, own, others = _split_at_labels(logits, labels, axis)
    rest = others.sum(axis, keepdims=True)
    return jnp.where(is_label, -rest, others) / (rest + jnp.exp(own))


@softmax_error.rule
def _(g: Tensor, y: Tensor, logits: Tensor, labels: Tensor, axis: int, used: Any) -> Cotangent:
    return softmax_rule(g, softmax(logits, axis), logits, axis, used)


@example(reals(2, 3), reals(2, 3, low=0, high=1))
@op(ELEMENTWISE)
def sigmoid_cross_entropy(logits: Array, labels: Array) -> Array:
    """-labels * log(p) - (1 - labels) * log(1 - p) for each element, where p = sigmoid(logits).

    >>> mg.nn.sigmoid_cross_entropy([0.0, -1000.0], [1.0, 1.0])
    tensor([6.93147181e-01, 1.00000000e+03])
    """
    if labels.shape != logits.shape:
        raise ValueError(
            "labels must have the shape of the logits; they are never broadcast. Reshape them, "
            "or for one class out of several, use sparse_softmax_cross_entropy."
        )
    logits = floating(logits)
    says_yes = logits >= 0
    size = jnp.where(says_yes, logits, -logits)
    return jnp.log1p(jnp.exp(-size)) + _weighted(jnp.where(says_yes, 1 - labels, labels), size)


@sigmoid_cross_entropy.rule
def _(g: Tensor, y: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
    # Not sigmoid(logits) - labels, which rounds to 0 for a confident, right answer.
    return g * ((1 - labels) * sigmoid(logits) - labels * sigmoid(-logits))


@sigmoid_cross_entropy.rule_for("labels")
def _(g: Tensor, y: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
    return -g * logits
