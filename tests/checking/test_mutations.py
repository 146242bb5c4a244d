"""A sample of the mutation study."""

import pytest

import minigrad as mg
from tests.checking.mutations import MUTATIONS, score, study


@pytest.mark.parametrize("name", ["multiply", "matmul", "logsumexp"])
def test_mutants_are_caught_and_located(name):
    op = mg.registry()[name]
    (_, _, right), *mutants = study(op)
    assert right.ok and len({mutation for mutation, _, _ in mutants}) >= len(MUTATIONS) - 1
    for mutation, _, report in mutants:
        assert all(score(op, mutation, report)), (mutation, report)
