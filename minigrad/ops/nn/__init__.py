"""Ops for neural networks. Data is `(batch, *spatial, channels)`."""

__all__: list[str] = []
