"""The mutation study: corrupt each built-in rule, and see what the checker makes of it.

    python -m tests.checking.mutations [OP ...]

Each op's first example is set inside a small model, and the rule for one input at a time is
corrupted. A mutant is *caught* if the verdict is "wrong", *located* if the culprit is that op,
and *named* if the hint also names the mistake. One that leaves the gradient as it was, such as
the transpose of a symmetric matrix, is no fault and is not counted.
"""

import sys
from collections import Counter

import jax
import numpy as np

import minigrad as mg
from minigrad.checking.columns import TAPE
from minigrad.checking.ops import find_ops
from minigrad.checking.problem import float_outputs
from minigrad.checking.report import text_table
from minigrad.checking.verdict import check_by
from minigrad.engine import Op
from minigrad.engine.masks import Cotangent
from minigrad.engine.state import Recorder, setting


def first_copy_only(part, x):
    """What the first use of a broadcast input contributes, in place of the sum of all."""
    index = [0] * (part.ndim - x.ndim) + [slice(length) for length in x.shape]
    return part[tuple(index)]


# For each mistake: what it does to a rule's result, and the words of a hint that names it.
MUTATIONS = {
    "wrong sign": (lambda part, x: -part, "sign"),
    "factor 1.001": (lambda part, x: 1.001 * part, "constant factor"),
    "transposed": (lambda part, x: part.mT if part.ndim > 1 else part, "transposed"),
    "broadcast not summed": (first_copy_only, "broadcast"),
    "incoming gradient ignored": (lambda part, x: part, "ignores the incoming"),
}


def mutant(op, mutation, index):
    """A copy of the op, still a built-in one, whose rule for one input is corrupt."""

    def run_rules(node, g, wanted, used=None):
        parts = op.run_rules(node, g, wanted, used)
        if index < len(parts) and parts[index] is not None:
            if mutation == "incoming gradient ignored":
                parts[index] = op.run_rules(node, jax.tree.map(mg.ones_like, g), wanted, used)[
                    index
                ]
            part = parts[index].value if isinstance(parts[index], Cotangent) else parts[index]
            parts[index] = MUTATIONS[mutation][0](part, node.inputs[index])
        return parts

    variant = object.__new__(type(op))
    vars(variant).update(vars(op), run_rules=run_rules)
    return variant


def model_around(op, variant):
    """The op's first example, with other ops before and after it; and its arguments."""
    call, xs = op.examples[0].bind(op)

    def model(*xs):
        inputs = [x + 0.01 * mg.sin(x) for x in xs]
        with setting(overrides={op: variant}):
            ys = float_outputs(call(*inputs)).values()
        ramps = [np.linspace(0.3, 1.3, y.size).reshape(y.shape) for y in ys]
        reals = [mg.real(y * (1 + 0.5j)) if y.spec.is_complex else y for y in ys]
        return sum(
            mg.sum(mg.sin(0.1 * y + 0.2) * ramp) for y, ramp in zip(reals, ramps, strict=True)
        )

    return model, xs


def gradient(model, xs):
    try:
        return np.concatenate([g.numpy().ravel() for g in mg.grad(lambda xs: model(*xs))(xs)])
    except mg.ShapeError:
        return np.nan


def study(op):
    """For each mutant of the op, and for the op itself: the mutation, the input, the report."""
    model, xs = model_around(op, op)
    with Recorder():  # with someone looking on, rules run op by op, and no mutant is compiled
        yield None, None, check_by([TAPE], model, xs)
        right = gradient(model, xs)
        with mg.Tape(*(tensors := [mg.tensor(x) for x in xs])) as tape:
            model(*tensors)
        count = max(len(node.inputs) for node in tape.nodes if node.op is op)
        for mutation in MUTATIONS:
            for index in range(count):
                model, _ = model_around(op, mutant(op, mutation, index))
                if not np.allclose(gradient(model, xs), right, rtol=1e-9, atol=1e-13):
                    yield mutation, index, check_by([TAPE], model, xs)


def score(op, mutation, report):
    """Whether a mutant was caught, located and named."""
    caught = report.verdict == "wrong"
    located = caught and report.culprit == op.name
    return caught, located, located and MUTATIONS[mutation][1] in report.hint


def main(names):
    ops = [op for op in find_ops(names) if isinstance(op, Op) and op.differentiable]
    totals, alarms = {name: Counter() for name in [*MUTATIONS, "all"]}, 0
    for number, op in enumerate(ops, start=1):
        for mutation, index, report in study(op):
            marks = score(op, mutation, report) if mutation else [report.ok]
            if not all(marks):
                print(f"{op.name}, {mutation}, input {index}: {report.verdict}. {report.hint}")
            if mutation:
                for name in (mutation, "all"):
                    totals[name].update(dict(enumerate([True, *marks])))
            else:
                alarms += not report.ok
        if number % 30 == 0:
            mg.clear_caches()
            jax.clear_caches()
    rows = [(name, *[str(int(counts[i])) for i in range(4)]) for name, counts in totals.items()]
    print(*text_table([("mistake", "mutants", "caught", "located", "named"), *rows]), sep="\n")
    print(f"{alarms} false alarms on the right rules of these {len(ops)} ops")
    return alarms or totals["all"][0] != totals["all"][1]


if __name__ == "__main__":
    sys.exit(int(main(sys.argv[1:])))
