"""Linear algebra, on the last two axes of batches of matrices."""

from minigrad.ops.linalg.determinants import det, slogdet
from minigrad.ops.linalg.exponential import expm
from minigrad.ops.linalg.factors import cholesky, qr
from minigrad.ops.linalg.least_squares import lstsq, pinv
from minigrad.ops.linalg.norms import norm
from minigrad.ops.linalg.solving import inv, matrix_power, solve, solve_triangular
from minigrad.ops.linalg.spectra import eigh, eigvalsh, svd, svdvals

__all__: list[str] = [
    "cholesky",
    "det",
    "eigh",
    "eigvalsh",
    "expm",
    "inv",
    "lstsq",
    "matrix_power",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
]
