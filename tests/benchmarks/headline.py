"""Gradients of a few models in float32, beside JAX, PyTorch and autograd."""

import statistics

import numpy as np

import minigrad as mg
from tests.benchmarks import models
from tests.benchmarks.timing import duration, header, in_new_process, race, ratio, row, seconds

MODELS = {
    "250 elementwise ops on 16 numbers": models.chain,
    "MLP 2-16-16-2, batch 32": models.small_mlp,
    "MLP 784-512-512-10, batch 256": models.large_mlp,
    "CNN, 64 images of 28x28": models.cnn,
}


def first_gradient(library):
    return [seconds(models.gradient_call(library, models.small_mlp))]


def first_check(library):
    W = np.random.default_rng(0).normal(size=(100, 100)) / 10

    def check():
        if library == "minigrad":
            assert mg.check(lambda W: mg.tanh(W @ W), W)
        else:
            assert torch.autograd.gradcheck(
                lambda W: torch.tanh(W @ W), torch.tensor(W, requires_grad=True)
            )

    if library == "PyTorch":
        import torch
    return [seconds(check)]


def report(name, times):
    ours = times["minigrad"]
    row(
        name, duration(ours), *(ratio(times.get(peer), ours) for peer in list(models.LIBRARIES)[1:])
    )


def main(only=""):
    header("work", *models.LIBRARIES)
    for mode in ("tape", "jit"):
        for name, model in MODELS.items():
            if only in f"{mode}: {name}":
                calls = {
                    lib: models.gradient_call(lib, model, mode == "jit") for lib in models.LIBRARIES
                }
                report(f"{mode}: {name}", race(calls, rounds=15, turn=0.1))
    for name, function, libraries, repeats in [
        ("first gradient of the small MLP", "first_gradient", models.LIBRARIES, 3),
        ("first check of tanh(W @ W), 100x100", "first_check", ["minigrad", "PyTorch"], 1),
    ]:
        if only in name:
            runs = [
                {lib: in_new_process("headline", function, lib)[0] for lib in libraries}
                for _ in range(repeats)
            ]
            report(name, {lib: statistics.median(run[lib] for run in runs) for lib in libraries})
