"""The tensor: an immutable array whose operators call minigrad's ops.

A tensor knows nothing of gradients or of where it came from. That history belongs to tapes.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import jax
import numpy as np

from minigrad.engine import interop
from minigrad.engine.spec import Shape, Spec, make_spec, spec_of
from minigrad.engine.state import lib, state

serials = itertools.count()


def _method(name: str) -> Callable[..., Any]:
    """A method that hands its tensor to the op of this name."""

    def method(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        return getattr(lib, name)(self, *args, **kwargs)

    method.__name__, method.__doc__ = name, f"The same as `mg.{name}(x, ...)`."
    return method


def _operator(name: str, reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    """A binary operator. It declines what is no array, so that `x == None` is False."""

    def operator(self: Tensor, other: Any) -> Tensor:
        if not isinstance(other, _OPERANDS) and not interop.is_array_like(other):
            return NotImplemented
        return getattr(lib, name).invoke((other, self) if reflected else (self, other), {})

    return operator


def _both_ways(name: str) -> tuple[Callable[[Tensor, Any], Tensor], ...]:
    return _operator(name), _operator(name, reflected=True)


class Tensor:
    """An immutable array. Make one with `mg.tensor`."""

    __slots__ = ("__weakref__", "_value", "serial", "spec")

    def __init__(self, value: Any, spec: Spec) -> None:
        self._value = value  # a JAX array, a private NumPy copy, or a number
        self.spec = spec
        self.serial = next(serials)  # names the tensor without keeping it alive

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self.spec.shape

    @property
    def dtype(self) -> Any:
        """The NumPy dtype of the elements."""
        return self.spec.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.spec.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.spec.shape)

    @property
    def T(self) -> Tensor:
        """The tensor with its axes reversed."""
        return lib.transpose(self)

    @property
    def mT(self) -> Tensor:
        """The tensor with its last two axes swapped: each matrix of a batch, transposed."""
        return lib.swapaxes(self, -1, -2)

    @property
    def real(self) -> Tensor:
        """The real part."""
        return lib.real(self)

    @property
    def imag(self) -> Tensor:
        """The imaginary part."""
        return lib.imag(self)

    @property
    def at(self) -> At:
        """`x.at[i].set(v)` and `x.at[i].add(v)` give a changed copy of `x`."""
        return At(self)

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("subtract")
    __mul__, __rmul__ = _both_ways("multiply")
    __truediv__, __rtruediv__ = _both_ways("divide")
    __floordiv__, __rfloordiv__ = _both_ways("floor_divide")
    __mod__, __rmod__ = _both_ways("remainder")
    __pow__, __rpow__ = _both_ways("power")
    __matmul__, __rmatmul__ = _both_ways("matmul")
    __and__, __rand__ = _both_ways("bitwise_and")
    __or__, __ror__ = _both_ways("bitwise_or")
    __xor__, __rxor__ = _both_ways("bitwise_xor")
    __lshift__, __rlshift__ = _both_ways("left_shift")
    __rshift__, __rrshift__ = _both_ways("right_shift")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__  # by identity, so that tensors can be the keys of a dict
    __neg__, __pos__, __abs__, __invert__ = map(_method, ["negative", "identity", "abs", "invert"])
    __getitem__, __round__ = _method("getitem"), _method("round")

    sum, mean, prod, max, min = map(_method, ["sum", "mean", "prod", "max", "min"])
    var, std, cumsum, cumprod = map(_method, ["var", "std", "cumsum", "cumprod"])
    all, any, argmax, argmin, argsort = map(_method, ["all", "any", "argmax", "argmin", "argsort"])
    astype, ravel, squeeze, swapaxes = map(_method, ["astype", "ravel", "squeeze", "swapaxes"])
    dot, trace, diagonal, take = map(_method, ["dot", "trace", "diagonal", "take"])
    clip, round, conj, repeat = map(_method, ["clip", "round", "conj", "repeat"])
    flatten, conjugate, copy = ravel, conj, __pos__

    def reshape(self, *shape: Any) -> Tensor:
        """The same as `mg.reshape`; the lengths may be given one by one."""
        return lib.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Tensor:
        """The same as `mg.transpose`; the axes may be given one by one."""
        return lib.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def __divmod__(self, other: Any) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError("Tensors are immutable. For `x[i] = v`, write `x = x.at[i].set(v)`.")

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A scalar tensor has no length and cannot be iterated over.")
        if not isinstance(self.shape[0], int):
            raise TypeError(
                f"The length '{self.shape[0]}' is known only when the graph runs. "
                "Use x.shape[0] for len(x), and mg.scan for a loop over x."
            )
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    # Leaving minigrad. Whatever could carry a value on without its gradient goes through `read`.

    def peek(self) -> np.ndarray:
        """The values, read-only, even on a tape. For showing them, not for computing with."""
        return np.asarray(self._value)

    def read(self, how: str) -> Any:
        """The raw array, unless a recorder objects. `how` names the caller in the error."""
        value = self._value
        for recorder in reversed(state.stack):
            if recorder.on_read(self, how):
                break
        return value

    def numpy(self) -> np.ndarray:
        """A copy of the values as a NumPy array."""
        return np.array(self.read("x.numpy()"))

    def item(self) -> Any:
        """The only element, as a Python number."""
        return np.asarray(self.read("x.item()")).item()

    def tolist(self) -> Any:
        """The values as nested lists of Python numbers."""
        return np.asarray(self.read("x.tolist()")).tolist()

    def block_until_ready(self) -> Tensor:
        """Wait until the values are computed. Kernels run in the background, so time with this."""
        if wait := getattr(self._value, "block_until_ready", None):
            wait()
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.read("np.asarray(x)"), dtype=dtype, copy=copy)

    def __float__(self) -> float:
        return float(np.asarray(self.read("float(x), which the math module calls too,")).item())

    def __complex__(self) -> complex:
        return complex(np.asarray(self.read("complex(x)")).item())

    def __int__(self) -> int:
        return int(self.peek().item())

    def __bool__(self) -> bool:
        return bool(self.peek())

    def __index__(self) -> int:
        return self.peek().__index__()

    def __format__(self, format_spec: str) -> str:
        if not format_spec:
            return str(self)
        if not self.shape:
            return format(self.peek().item(), format_spec)
        return np.array2string(self.peek(), formatter={"all": lambda v: format(v, format_spec)})

    def __str__(self) -> str:
        return str(self._value if self.spec.is_key else self.peek())

    def __repr__(self) -> str:
        if self.spec.is_key:
            return f"tensor({self._value})"
        values = np.array2string(self.peek(), separator=", ", prefix="tensor(")
        usual = self.dtype in (np.float64, np.int64, np.complex128, np.bool_)
        return f"tensor({values})" if usual else f"tensor({values}, dtype={self.dtype})"

    def __copy__(self) -> Tensor:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        value = self.read("Pickling")
        if not self.spec.is_key:
            value = np.asarray(value)
        return tensor, (value.item() if self.spec.weak and not self.shape else value,)

    def __dlpack__(self, **options: Any) -> Any:
        return interop.on_device(self.read("DLPack export")).__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return interop.on_device(self._value).__dlpack_device__()

    __array_ufunc__ = interop.array_ufunc
    __array_function__ = interop.array_function
    weak_type = property(interop.refuse_jax)


class Constant(Tensor):
    """A number or NumPy array that was written as an operand. Nobody can watch it."""

    __slots__ = ()


class At:
    """What `x.at` and `x.at[index]` stand for."""

    def __init__(self, x: Tensor, index: Any = ...) -> None:
        self.x, self.index = x, index

    def __getitem__(self, index: Any) -> At:
        return At(self.x, index)

    def set(self, values: Any) -> Tensor:
        """A copy with `values` at the index. Where an index repeats, the last value stays."""
        return lib.set_at(self.x, self.index, values)

    def add(self, values: Any) -> Tensor:
        """A copy with `values` added at the index. Where an index repeats, all are added."""
        return lib.add_at(self.x, self.index, values)


_OPERANDS = (float, Tensor, int, complex, np.ndarray, np.generic, list, tuple)
_NUMBER_SPECS = {kind: spec_of(jax.typeof(kind(0))) for kind in (bool, int, float, complex)}


def as_tensor(data: Any) -> Tensor:
    """An operand as a tensor. A NumPy array is copied now, so later writes cannot reach it."""
    if spec := _NUMBER_SPECS.get(type(data)):
        return Constant(interop.resident(data) if type(data) is float else data, spec)
    if isinstance(data, Tensor):
        return data
    if isinstance(data, jax.Array):
        interop.refuse_stray_tracer(data)
        return Constant(data, spec_of(data))
    if isinstance(data, list | tuple) and interop.holds_tensors(data):
        return lib.stack(data)
    if not isinstance(data, np.ndarray) and jax.export.is_symbolic_dim(data):
        return lib.length(data)
    copy = interop.private_copy(data)
    return Constant(copy, make_spec(copy.shape, copy.dtype))


def renamed(x: Any) -> Tensor:
    """The same value as a new tensor, apart from other uses of `x`. No override reaches this."""
    return lib.identity.call((as_tensor(x),), {})


def same_shape(a: Tensor, b: Tensor) -> bool:
    """Whether the shapes are equal, or can be made so in the graph being built."""
    for recorder in state.stack if a.shape != b.shape else ():
        recorder.equate(a.shape, b.shape)
    return a.shape == b.shape


def tensor(data: Any, dtype: Any = None) -> Tensor:
    """A tensor of numbers, nested lists, or a NumPy or JAX array, which is copied.

    >>> mg.tensor([1.0, 2.0]) * 3
    tensor([3., 6.])
    """
    x = as_tensor(data)
    if isinstance(data, jax.Array):
        x = Tensor(data, x.spec)
    if type(x) is not Constant:
        return x if dtype is None else lib.astype(x, dtype)
    value = x._value if dtype is None else interop.private_copy(x.peek().astype(dtype))
    if isinstance(value, np.ndarray):
        return Tensor(jax.device_put(value), make_spec(value.shape, value.dtype))
    return Tensor(value, x.spec)


def from_dlpack(array: Any) -> Tensor:
    """A tensor that shares memory with a NumPy, JAX or PyTorch array, where the layout allows.

    This is the one way in which a tensor can see a later write.

    >>> mg.from_dlpack(np.arange(3.0))
    tensor([0., 1., 2.])
    """
    return tensor(array if isinstance(array, Tensor) else interop.import_dlpack(array))
