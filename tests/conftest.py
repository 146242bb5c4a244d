import jax
import pytest

import minigrad as mg
from minigrad.engine.state import state


@pytest.fixture(autouse=True, scope="module")
def _free_compiled_kernels():
    """Compiled kernels take memory maps, and a process that runs out of them aborts."""
    yield
    mg.clear_caches()
    jax.clear_caches()


@pytest.fixture(autouse=True)
def _nothing_is_left_recording():
    yield
    assert state.stack == () and not state.overrides and state.origin is None
