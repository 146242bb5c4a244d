"""Time and peak memory at ten times the size, beside JAX's."""

import threading
import time

import jax
import psutil

import minigrad as mg
from tests.benchmarks import models
from tests.benchmarks.timing import duration, finish, header, in_new_process, race, row


def loop(trips):
    def f(x):
        step = lambda s: (s[0] + 1, mg.sin(s[1]) + x)
        return mg.sum(mg.while_loop(lambda s: s[0] < trips, step, (0, x))[1])

    gradient, x = mg.jit(mg.grad(f)), mg.ones(256)
    return lambda: gradient(x)


def model(name, size, jitted=False):
    return lambda n, library="minigrad": models.gradient_call(
        library, getattr(models, name), jitted, **{size: n}
    )


WORK = {
    "tape: chain, by ops": (model("chain", "ops"), 5000),
    "jit: while_loop, by trips": (loop, 6000),
    "tape: large MLP, by batch": (model("large_mlp", "batch"), 1024),
    "jit: large MLP, by batch": (model("large_mlp", "batch", True), 1024),
    "tape: CNN, by batch": (model("cnn", "batch"), 64),
    "jit: CNN, by batch": (model("cnn", "batch", True), 64),
}


def measure(name, *args):
    """Seconds per call, and how far the process grew, compiling included, in MB."""
    jax.jit(jax.numpy.sin)(1.0)  # loading the compiler is no part of the work
    call, process, done = WORK[name][0](*args), psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.is_set():
            sizes.append(process.memory_info().rss)
            time.sleep(0.0005)

    watcher = threading.Thread(target=watch)
    watcher.start()
    for _ in range(3):
        finish(call())
    done.set()
    watcher.join()
    return race({name: call}, rounds=3)[name], (max(sizes) - sizes[0]) / 1e6


def cells(*args):
    seconds, peak = in_new_process("growth", "measure", *args)
    return duration(seconds), f"{peak:.0f}"


def main(only=""):
    header("work", "size", "time", "peak MB", "JAX's time", "JAX's peak MB")
    for name, (_, size) in WORK.items():
        for n in (size, 10 * size) if only in name else ():
            theirs = cells(name, n, "JAX") if "batch" in name else ("-", "-")
            row(name, f"{n:,}", *cells(name, n), *theirs)
