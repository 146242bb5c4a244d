"""Compiling kernels with XLA, and keeping a bounded number of them."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import jax

from minigrad.engine import checks
from minigrad.engine.errors import ShapeError
from minigrad.engine.spec import Spec, spec_of
from minigrad.engine.state import setting

if TYPE_CHECKING:
    from minigrad.engine.op import Op

_SHORT_WAIT = 100e-6  # seconds
clock = itertools.count()


class Cached:
    """What the cache holds. Whoever uses one sets `last_used` from the `clock`."""

    weight = last_used = 0


class Program(Cached):
    """A function of JAX arrays with fixed specs. It is traced now and compiled when first run."""

    def __init__(self, function: Callable[..., Any], specs: Sequence[Spec], name: str) -> None:
        self.function, self.name, self.serial = function, name, next(clock)
        self.capacities: dict[Hashable, int] = {}  # see `checks.capacity`
        self.jitted, self.is_new = self._jit(), True
        results = self.jitted.eval_shape(*[spec.struct() for spec in specs])
        self.specs = [spec_of(x) for x in jax.tree.leaves(results[0] if self.checked else results)]
        if not self.checked:
            self.run = self.jitted  # type: ignore[method-assign]  # nothing is left to do after it

    def _jit(self) -> Any:
        def program(*arrays: Any) -> Any:
            with setting(stack=()), checks.Collector(self.capacities) as collector:
                result = self.function(*arrays)
            self.single = not isinstance(result, tuple | list)
            self.checked = collector.status is not None
            return (result, collector.status) if self.checked else result

        program.__name__ = self.name
        return jax.jit(program)

    def run(self, *arrays: Any) -> Any:
        """The `single` result, or a sequence of them. Raises if one of the checks failed."""
        result, status = self.jitted(*arrays)
        return self.run(*arrays) if self.needs_retry(status) else result

    def needs_retry(self, status: Any) -> bool:
        """Wait for a run's status, and raise what it says. If it asks for room, make that."""
        deadline = time.perf_counter() + _SHORT_WAIT
        while not status.is_ready() and time.perf_counter() < deadline:
            pass  # a small program ends in less time than a sleeping thread takes to wake
        if retry := checks.needs_retry(status, self.capacities):
            self.jitted = self._jit()
        return retry


class Cache:
    """Keeps the programs that were used last.

    Compiled code takes memory, and memory maps, of which a process has only so many.
    So a program counts for more the more steps it has.
    """

    BUDGET = 1200  # in kernels of one op
    HEAVIEST = 40

    def __init__(self) -> None:
        self.entries: dict[Hashable, Any] = {}
        self._lock = threading.Lock()

    def put(self, key: Hashable, program: Cached, params: dict[str, Any]) -> None:
        """Keep a program for an op with these params. If that is too many, drop the oldest."""
        steps = sum(getattr(value, "total_steps", 0) for value in params.values())
        program.weight, program.last_used = min(1 + steps // 8, self.HEAVIEST), next(clock)
        with self._lock:
            self.entries[key] = program
            excess = sum(entry.weight for entry in self.entries.values()) - self.BUDGET
            while excess > 0:
                oldest, _ = min(self.entries.items(), key=lambda item: item[1].last_used)
                excess -= self.entries.pop(oldest).weight

    def clear(self) -> None:
        """Drop all programs."""
        with self._lock:
            self.entries.clear()


cache = Cache()


def clear_caches() -> None:
    """Forget all compiled kernels, and free their memory. They are compiled again as needed."""
    cache.clear()


def kernel_for(op: Op, params: dict[str, Any], specs: Sequence[Spec]) -> Program:
    """The op's kernel for such inputs. Its `specs` are those of the outputs."""
    key = (op.kernel, *specs, *params.values())
    program = cache.entries.get(key)
    if program is None:
        try:
            program = Program(lambda *arrays: op.kernel(*arrays, **params), specs, op.name)
        except (TypeError, ValueError, jax.errors.InconclusiveDimensionOperation) as error:
            raise explain(op, params, specs, error) from None
        cache.put(key, program, params)
    program.last_used = next(clock)
    return program


def explain(op: Op, params: dict[str, Any], specs: Sequence[Spec], error: Exception) -> ShapeError:
    """A kernel's complaint, with the op and the shapes of its inputs."""
    shapes = " and ".join(str(spec.shape) for spec in specs)
    inputs = {0: "these arguments", 1: f"shape {shapes}"}.get(len(specs), f"shapes {shapes}")
    reason = str(error).strip().partition("\n")[0]
    return ShapeError(f"{params.get('label', op.name)} cannot take {inputs}: {reason}")
