"""Checks on values, such as "this index is in range", inside compiled programs.

A compiled program cannot raise. So a kernel calls `require`, the program returns one more
integer, its status, and the host raises what that stands for. The status is 0 if all is well.
Otherwise its high bits number the check that failed, and its low bits hold a value to report.
A program with no checks has no status.
"""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

_VALUE_BITS = 42
_OFFSET = 1 << (_VALUE_BITS - 1)  # makes negative values positive
_FIRST_CAPACITY = 16

_checks: list[tuple[type[Exception] | None, Any]] = []  # with no error type: ask for more room
_numbers: dict[tuple[type[Exception] | None, Any], int] = {}
_numbering = threading.Lock()


class _Active(threading.local):
    collector: Collector | None = None


_active = _Active()


class Collector:
    """Gathers the status of the kernels traced in its block. The first failure is kept.

    A loop's or branch's kernel uses one around its body, carries the status out, and `report`s it.
    """

    def __init__(self, capacities: dict[Hashable, int] | None = None) -> None:
        self.outer = _active.collector
        self.status: Any = None
        self.capacities: dict[Hashable, int] | None = capacities
        if capacities is None and self.outer:
            self.capacities = self.outer.capacities

    def __enter__(self) -> Self:
        _active.collector = self
        return self

    def __exit__(self, *exception: object) -> None:
        _active.collector = self.outer


def first_failure(earlier: Any, later: Any) -> Any:
    """Two statuses as one. Either may be None, for no checks."""
    if earlier is None or later is None:
        return later if earlier is None else earlier
    return jnp.where(earlier != 0, earlier, later)


def report(status: Any) -> None:
    """Hand a status to the program being traced. Under `to_jax` there is none to return it."""
    if collector := _active.collector:
        collector.status = first_failure(collector.status, status)
    elif isinstance(status, jax.core.Tracer):
        jax.debug.callback(_raise_if_failed, status)
    elif status is not None:
        _raise_if_failed(status)


def _raise_if_failed(status: Any) -> None:
    needs_retry(status, {})


def require(ok: Any, error: type[Exception] | None, message: Any, value: Any = None) -> None:
    """In a kernel: raise `error(message)` when it runs, unless all of `ok` is true.

    "{value}" in the message is replaced by an element of the integer `value` where `ok` is false.
    With no `value` the message stays as it is, so it may hold a user's text.
    """
    if error:
        message = (message,) if value is None else tuple(message.split("{value}"))
    value = 0 if value is None else value
    with _numbering:
        if (error, message) not in _numbers:
            _checks.append((error, message))
            _numbers[error, message] = len(_checks)
    shown = jnp.clip(jnp.asarray(value, jnp.int64), -_OFFSET, _OFFSET - 1) + _OFFSET
    report(jnp.max(jnp.where(ok, 0, shown + (_numbers[error, message] << _VALUE_BITS)), initial=0))


def capacity(key: Hashable, needed: Any) -> int | None:
    """In a kernel: a fixed size that is at least `needed`, a number known only at run time.

    This starts as a guess. If it proves too small, the program is compiled again with more,
    and keeps that. Under `to_jax` nobody could do so, and the answer is None.
    """
    capacities = _active.collector.capacities if _active.collector else None
    if capacities is None:
        return None
    size = capacities.get(key, _FIRST_CAPACITY)
    require(needed <= size, None, key, needed)
    return size


def needs_retry(status: Any, capacities: dict[Hashable, int]) -> bool:
    """Raise what a status stands for. If it asks for more room, grant that and return True."""
    number, value = divmod(np.asarray(status).item(), 1 << _VALUE_BITS)
    if not number:
        return False
    error, message = _checks[number - 1]
    if error:
        raise error(str(value - _OFFSET).join(message))
    capacities[message] = 1 << (value - _OFFSET - 1).bit_length()
    return True
