"""A data-parallel step on several devices, in processes of its own: JAX fixes its devices once."""

import os
import socket
import subprocess
import sys

import pytest

SCRIPT = """
import sys
import jax, numpy as np
import minigrad as mg

jax.config.update("jax_num_cpu_devices", int(sys.argv[1]))
if len(sys.argv) > 2:
    jax.distributed.initialize(sys.argv[2], num_processes=2, process_id=int(sys.argv[3]))

rng = np.random.default_rng(0)
w, batch = rng.normal(size=(3, 2)), (rng.normal(size=(8, 3)), rng.integers(0, 2, 8))

def loss(w, batch):
    return mg.mean(mg.nn.sparse_softmax_cross_entropy(mg.tanh(batch[0] @ w), batch[1]))

alone, shards = mg.grad(loss)(w, batch), mg.shard(batch)
assert mg.tanh(shards[0] @ w)._value.addressable_shards[0].data.shape == (2, 2)
inside = lambda w, batch: loss(w, mg.shard(batch))
on_tape, in_graph = mg.grad(loss)(w, shards), mg.jit(mg.grad(loss))(w, shards)
for gradient in (on_tape, in_graph, mg.jit(mg.grad(inside))(w, batch)):
    np.testing.assert_allclose(gradient, alone, rtol=1e-12)
try:
    mg.shard(np.ones(7))
except ValueError as error:
    print(error)
"""


def run_together(*argument_lists):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    env = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()} | {
        "JAX_PLATFORMS": "cpu"
    }
    commands = [[sys.executable, "-c", SCRIPT, *arguments] for arguments in argument_lists]
    processes = [subprocess.Popen(command, env=env, **options) for command in commands]
    try:
        for process in processes:
            out, err = process.communicate(timeout=240)
            assert process.returncode == 0, err
            assert "does not split evenly over 4 devices" in out
    finally:
        for process in processes:
            process.kill()


def test_four_devices():
    run_together(["4"])


@pytest.mark.skipif(sys.platform == "win32", reason="JAX has no CPU collectives on Windows")
def test_two_processes():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    run_together(["2", address, "0"], ["2", address, "1"])
