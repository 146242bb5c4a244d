"""Trading space for batch or depth. Each op cuts axes into blocks, transposes, and joins them."""

from __future__ import annotations

import math
from typing import Any

from minigrad.engine import Shape, ShapeError, Tensor, composed, example, reals
from minigrad.ops.array.arguments import as_length, as_shape, is_negative, is_unknown
from minigrad.ops.array.padding import Widths, as_widths, crop, pad
from minigrad.ops.array.shapes import moveaxis, reshape, swapaxes


def _blocks_in(length: Any, block: int, what: str) -> Any:
    if not is_unknown(length) and length % block:
        raise ShapeError(f"{what} is {length}, which does not divide by {block}.")
    return length // block


def _spatial(x: Tensor, block_shape: Any, widths: Any, name: str) -> tuple[Shape, Widths]:
    """The block's lengths, and the border for every axis of `x`."""
    block = as_shape(block_shape)
    if not 0 < len(block) < x.ndim or min(block) < 1:
        raise ShapeError(
            f"{name} needs a positive block length for each spatial axis, not {block} "
            f"for shape {x.shape}."
        )
    others = ((0, 0),) * (x.ndim - 1 - len(block))
    return block, ((0, 0), *as_widths(widths, len(block)), *others)


@example(reals(2, 2, 2, 1), (2, 3), ((0, 2), (1, 0)))
@composed
def space_to_batch(x: Tensor, block_shape: Any, paddings: Any) -> Tensor:
    """Pad the axes after the first, then make an example of each position within a block.

    >>> mg.space_to_batch([[1, 2, 3]], [2], [(0, 1)])
    tensor([[1, 3],
            [2, 0]])
    """
    block, widths = _spatial(x, block_shape, paddings, "space_to_batch")
    x, m = pad(x, widths), len(block)
    batch, space, rest = x.shape[0], x.shape[1 : 1 + m], x.shape[1 + m :]
    grid = [_blocks_in(n, b, "A padded length") for n, b in zip(space, block, strict=True)]
    x = reshape(x, (batch, *(n for pair in zip(grid, block, strict=True) for n in pair), *rest))
    x = moveaxis(x, range(2, 2 * m + 1, 2), range(m))
    return reshape(x, (math.prod(block) * batch, *grid, *rest))


@example(reals(6, 2, 1, 2), (2, 3), ((0, 1), (1, 0)))
@composed
def batch_to_space(x: Tensor, block_shape: Any, crops: Any) -> Tensor:
    """Weave examples together into blocks, then crop: `space_to_batch` undone.

    >>> mg.batch_to_space([[1, 3], [2, 0]], [2], [(0, 1)])
    tensor([[1, 2, 3]])
    """
    block, widths = _spatial(x, block_shape, crops, "batch_to_space")
    m, batch = len(block), _blocks_in(x.shape[0], math.prod(block), "The batch size")
    grid, rest = x.shape[1 : 1 + m], x.shape[1 + m :]
    x = moveaxis(reshape(x, (*block, batch, *grid, *rest)), range(m), range(2, 2 * m + 1, 2))
    x = reshape(x, (batch, *(n * b for n, b in zip(grid, block, strict=True)), *rest))
    shape = tuple(n - sum(pair) for n, pair in zip(x.shape, widths, strict=True))
    if any(map(is_negative, shape)):
        raise ShapeError(f"The crops {crops} are more than there is of shape {x.shape}.")
    return crop(x, widths, shape)


def _image_block(x: Tensor, block_size: int, name: str) -> int:
    if x.ndim != 4 or block_size < 1:
        raise ShapeError(
            f"{name} takes shape (batch, height, width, channels) and a positive block size, "
            f"not {x.shape} and {block_size}."
        )
    return as_length(block_size)


@example(reals(1, 2, 4, 2), 2)
@composed
def space_to_depth(x: Tensor, block_size: int) -> Tensor:
    """Each square block of pixels as one pixel with all their channels.

    >>> mg.space_to_depth(mg.zeros((1, 4, 6, 3)), 2).shape
    (1, 2, 3, 12)
    """
    b = _image_block(x, block_size, "space_to_depth")
    batch, height, width, channels = x.shape
    rows, columns = _blocks_in(height, b, "The height"), _blocks_in(width, b, "The width")
    x = swapaxes(reshape(x, (batch, rows, b, columns, b, channels)), 2, 3)
    return reshape(x, (batch, rows, columns, b * b * channels))


@example(reals(1, 1, 2, 8), 2)
@composed
def depth_to_space(x: Tensor, block_size: int) -> Tensor:
    """Each pixel's channels dealt out over a square block of pixels: `space_to_depth` undone.

    >>> mg.depth_to_space(mg.zeros((1, 2, 3, 12)), 2).shape
    (1, 4, 6, 3)
    """
    b = _image_block(x, block_size, "depth_to_space")
    batch, rows, columns, depth = x.shape
    channels = _blocks_in(depth, b * b, "The number of channels")
    x = swapaxes(reshape(x, (batch, rows, columns, b, b, channels)), 2, 3)
    return reshape(x, (batch, rows * b, columns * b, channels))
