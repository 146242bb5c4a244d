"""The usual cure for a NaN or infinity, by the op that made it."""

from __future__ import annotations

from typing import Any

import numpy as np

_LOG = (
    "The log needs a positive input. For log(softmax(x)) or log(sigmoid(x)), use "
    "mg.nn.log_softmax or mg.nn.log_sigmoid; for p * log(p), mg.xlogy; or add a small constant."
)
_OVERFLOW = (
    "It overflows. Subtract the largest input first, or use mg.logsumexp, mg.nn.softmax, "
    "mg.nn.sigmoid or mg.nn.softplus, which do not overflow."
)
_DIVISION = "A denominator is zero, or nearly. Add a small constant to it, or use mg.divide_no_nan."
_ROOT = (
    "A root needs an input above 0, where its slope is infinite. Add a small constant inside it; "
    "for a length, use mg.linalg.norm, whose gradient at 0 is 0."
)
_INTERVAL = "The input is outside the op's domain, or on its edge. Use mg.clip to keep it inside."
_SINGULAR = (
    "The matrix is singular, or not positive definite. Add a small multiple of mg.eye to it, or "
    "use mg.linalg.pinv or mg.linalg.lstsq."
)
_REPEATED = (
    "The vectors of repeated eigenvalues or singular values have no gradient. Use only the "
    "values, or move them apart."
)
_POWER = (
    "A negative base needs a whole exponent, and a base of 0 an exponent of at least 1. Keep the "
    "base positive, with mg.abs or a small constant."
)

_BY_OPS = {
    "log log2 log10 log1p xlogy": _LOG,
    "exp expm1 exp2 sinh cosh": _OVERFLOW,
    "divide reciprocal remainder": _DIVISION,
    "sqrt rsqrt": _ROOT,
    "power": _POWER,
    "arcsin arccos arctanh arccosh erfinv ndtri": _INTERVAL,
    "inv solve solve_triangular cholesky slogdet qr": _SINGULAR,
    "eigh svd": _REPEATED,
    "softmax log_softmax logsumexp": "A whole row may be masked with -inf. Leave one entry in.",
    "input": "Mend it where it comes from; mg.isfinite shows which entries are sound.",
}
_BY_OP = {name: text for names, text in _BY_OPS.items() for name in names.split()}


def remedy(op: str, phase: str = "forward", value: Any = np.nan) -> str:
    """What to try when this op, or its rule, has made this value."""
    if op in _BY_OP:
        return _BY_OP[op]
    if np.isinf(value):
        return "It overflows. Scale the inputs down, use float64, or lower the learning rate."
    if phase == "backward":
        return "The op has no finite slope here. Move away from this point, or mend its rule."
    return "The op has no value for these inputs, as for inf - inf or 0 * inf. Keep them in range."
