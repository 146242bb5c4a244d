"""Ops for neural networks. Data is `(batch, *spatial, channels)`."""

from minigrad.ops.nn.activations import (
    elu,
    gelu,
    leaky_relu,
    log_sigmoid,
    relu,
    relu6,
    selu,
    sigmoid,
    silu,
    soft_sign,
    softplus,
)
from minigrad.ops.nn.convolution import conv, conv_transpose
from minigrad.ops.nn.embedding import embedding_lookup, embedding_lookup_sparse
from minigrad.ops.nn.layers import (
    attention,
    batch_norm,
    bias_add,
    dropout,
    layer_norm,
    local_response_norm,
)
from minigrad.ops.nn.losses import (
    l2_loss,
    one_hot,
    sigmoid_cross_entropy,
    softmax_cross_entropy,
    sparse_softmax_cross_entropy,
)
from minigrad.ops.nn.pooling import avg_pool, max_pool
from minigrad.ops.nn.probabilities import log_softmax, softmax

__all__ = [
    "attention",
    "avg_pool",
    "batch_norm",
    "bias_add",
    "conv",
    "conv_transpose",
    "dropout",
    "elu",
    "embedding_lookup",
    "embedding_lookup_sparse",
    "gelu",
    "l2_loss",
    "layer_norm",
    "leaky_relu",
    "local_response_norm",
    "log_sigmoid",
    "log_softmax",
    "max_pool",
    "one_hot",
    "relu",
    "relu6",
    "selu",
    "sigmoid",
    "sigmoid_cross_entropy",
    "silu",
    "soft_sign",
    "softmax",
    "softmax_cross_entropy",
    "softplus",
    "sparse_softmax_cross_entropy",
]
