"""Linear algebra, on the last two axes of batches of matrices."""

__all__: list[str] = []
