"""Timing contestants in turns, so that a busy moment slows them all alike."""

import statistics
import subprocess
import sys
import time

import jax
import numpy as np


def finish(result):
    """Wait for a result. JAX's and minigrad's kernels run in the background."""
    for leaf in jax.tree.leaves(result):
        if hasattr(leaf, "block_until_ready"):
            leaf.block_until_ready()
    return result


def require_agreement(results):
    """Every contestant must have computed the same thing as the first."""
    first, *others = ([np.asarray(x) for x in jax.tree.leaves(r)] for r in results.values())
    for name, other in zip(list(results)[1:], others, strict=True):
        for a, b in zip(first, other, strict=True):
            error = np.linalg.norm((a - b).ravel()) / (np.linalg.norm(a.ravel()) or 1)
            assert error < (2e-3 if a.dtype == np.float32 else 1e-8), f"{name} differs by {error}"


def seconds(f, *args):
    """How long one call takes, until its result is ready."""
    start = time.perf_counter()
    finish(f(*args))
    return time.perf_counter() - start


def settle(pause=0.005):
    """Wait until the process is idle. BLAS threads spin for a while after their last work."""
    for _ in range(100):
        start = time.process_time()
        time.sleep(pause)
        if time.process_time() - start < pause / 5:
            return


def race(contestants, rounds=7, turn=0.04):
    """The median seconds per call of each function, after a first call that compiles."""
    require_agreement({name: finish(f()) for name, f in contestants.items()})
    times = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, f in contestants.items():
            settle()
            finish(f())
            calls, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < turn:
                finish(f())
                calls += 1
            times[name].append(elapsed / calls)
    return {name: statistics.median(values) for name, values in times.items()}


def in_new_process(module, function, *args):
    """The numbers that `function(*args)` returns in a new interpreter."""
    script = f"from tests.benchmarks.{module} import {function} as f; print(*f(*{args!r}))"
    done = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, check=True)
    return [float(word) for word in done.stdout.split()]


def duration(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def ratio(theirs, ours):
    return "-" if theirs is None else f"{theirs / ours:.{2 if theirs < 9.95 * ours else 3}g}x"


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))
