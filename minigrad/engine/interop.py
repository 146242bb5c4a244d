"""How tensors meet NumPy and JAX: copying arrays in, and answering `np.sin(x)`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from minigrad.engine.state import lib, state

_ALIGNMENT = 64  # XLA uses a host buffer in place if it starts on such a boundary
_LARGE = 1 << 15  # from this many bytes on, that saves more than aligning costs
_USES_BEFORE_RESIDENT, _FLOATS_KEPT = 20, 1000
_floats: dict[float, Any] = {}  # each one's count of uses, and in the end its JAX array

# NumPy's and SciPy's names for ops, where they are not ours.
_OP_NAMES = {
    "absolute": "abs",
    "amax": "max",
    "amin": "min",
    "around": "round",
    "conjugate": "conj",
    "copy": "identity",
    "expit": "sigmoid",
    "fabs": "abs",
    "log_expit": "log_sigmoid",
    "positive": "identity",
    "psi": "digamma",
    "rint": "round",
}
_IN_PLACE = {"copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}


def _is_tensor(x: Any) -> bool:
    return getattr(type(x), "__array_function__", None) is array_function


def is_array_like(x: Any) -> bool:
    """Whether `x` is an array of some library, a range, or a graph's unknown length."""
    return hasattr(x, "__array__") or isinstance(x, range) or jax.export.is_symbolic_dim(x)


def holds_tensors(items: list[Any] | tuple[Any, ...]) -> bool:
    """Whether nested lists hold anything that NumPy would cut off from its gradient."""
    kinds = set(map(type, jax.tree.leaves(items)))
    return any(hasattr(kind, "weak_type") for kind in kinds)


def private_copy(data: Any) -> np.ndarray:
    """A read-only copy on the host. JAX's own copying may happen later than the call."""
    if isinstance(data, np.ma.MaskedArray):
        raise TypeError("A tensor would lose this array's mask. Pass array.filled(value).")
    array = np.asarray(data)
    if array.dtype.kind not in "fiubc" and not jnp.issubdtype(array.dtype, np.number):
        raise TypeError(f"A tensor holds numbers, and this is not numeric: {data!r:.80}")
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    if array.nbytes < _LARGE:
        copy = array.astype(dtype, order="C")
    else:
        memory = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
        copy = np.ndarray(array.shape, dtype, memory.data, -memory.ctypes.data % _ALIGNMENT)
        copy[...] = array
    copy.setflags(write=False)
    return copy


def on_device(value: Any) -> Any:
    """A tensor's raw value as a JAX array."""
    return value if isinstance(value, jax.Array) else jnp.asarray(value)


def resident(number: float) -> Any:
    """A float as a kernel's input. One that keeps coming up is put on the device once for all."""
    entry = _floats.get(number, 0)
    if type(entry) is not int:
        return entry
    if number:  # to a dict, 0.0 and -0.0 are one key
        if len(_floats) > _FLOATS_KEPT:
            _floats.clear()
        _floats[number] = entry + 1
        if entry >= _USES_BEFORE_RESIDENT:
            with jax.ensure_compile_time_eval():
                _floats[number] = jax.device_put(number)
    return number


def import_dlpack(array: Any) -> Any:
    """The array's own memory as a JAX array, or a copy if XLA cannot use its layout."""
    try:
        return jax.dlpack.from_dlpack(array)
    except (BufferError, jax.errors.JaxRuntimeError):
        return np.from_dlpack(array)


def refuse_stray_tracer(array: jax.Array) -> None:
    """JAX's transforms see through minigrad's ops only inside `to_jax`."""
    if isinstance(array, jax.core.Tracer) and not any(r.claims(()) for r in state.stack):
        raise TypeError(
            "A JAX transform is running a function that uses minigrad's ops. "
            "Wrap the function first: jax.grad(mg.to_jax(f))."
        )


def refuse_jax(x: Any) -> NoReturn:
    """JAX reads `weak_type` from each argument, which is our chance to explain."""
    raise ValueError(
        "JAX functions do not take minigrad tensors. To keep the gradient, use minigrad's op "
        "(mg.sin for jnp.sin, mg.random.split for jax.random.split) or make one with "
        "mg.define_op. To hand over the bare values, pass mg.stop_gradient(x).numpy(). "
        "To run a minigrad function under JAX, wrap it in mg.to_jax."
    )


def array_ufunc(x: Any, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
    """NumPy calls this for `np.sin(x)`, `array @ x` and the like."""
    if method == "__call__":
        return _call_numpy(ufunc, ufunc.__name__, args, kwargs)
    return _call_on_values(getattr(ufunc, method), f"{ufunc.__name__}.{method}", args, kwargs)


def array_function(x: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """NumPy calls this for `np.sum(x)`, `np.allclose(x, y)` and the like."""
    name = function.__name__
    if name in ("shape", "ndim", "size") and len(args) == 1 and not kwargs:
        return getattr(x, name)
    # np.linalg.trace is not np.trace, and np.emath.sqrt is not np.sqrt.
    in_linalg = getattr(getattr(lib, name, None), "family", None) == "linalg"
    if function.__module__ == ("numpy.linalg" if in_linalg else "numpy"):
        return _call_numpy(function, name, args, kwargs)
    return _call_on_values(function, name, args, kwargs)


def _call_numpy(function: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Any:
    """Run our op of this name if there is one that takes these arguments."""
    op = getattr(lib, _OP_NAMES.get(name, name), None)
    if op is not None and op.accepts(args, kwargs):
        return op(*args, **kwargs)
    return _call_on_values(function, name, args, kwargs)


def _call_on_values(function: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Any:
    """Let NumPy do it. An answer such as True or an index loses no gradient; floats would."""
    tensors = [x for x in jax.tree.leaves((args, kwargs)) if _is_tensor(x)]
    first = name.partition(".")[0]
    shown = f"np.{name}" if hasattr(np, first) or hasattr(np.linalg, first) else name
    if any(_is_tensor(x) for x in jax.tree.leaves(kwargs.get("out"))):
        raise TypeError(f"Tensors are immutable, so {shown} cannot write its `out` to one.")

    def refuse_to_cut() -> None:
        given = f" with {', '.join(kwargs)}" if kwargs else ""
        for x in tensors:
            x.read(f"{shown}{given}, which is no minigrad op,")

    if "out" in kwargs or name in _IN_PLACE or name.endswith(".at"):
        refuse_to_cut()  # before anything is overwritten
    values, options = jax.tree.map(lambda x: x.peek() if _is_tensor(x) else x, (args, kwargs))
    result = function(*values, **{key: options[key] for key in kwargs})
    if any(np.asarray(leaf).dtype.kind in "fc" for leaf in jax.tree.leaves(result)):
        refuse_to_cut()
    return result
