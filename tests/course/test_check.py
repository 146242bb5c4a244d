"""`mg.course.check`, on what students really hand in."""

import sys
import warnings

import jax
import jax.numpy as jnp
import nbformat
import numpy as np
import pytest

import minigrad as mg
from minigrad.course import DIFFERENTIATORS, NotAttempted, WrongAnswer, check, check_exercise
from tests.notebooks import refresh

CASES = [np.array([1.0, 2.0]), np.array([-3.0, 0.5])]


def reference(x):
    return mg.numerical_gradient(lambda x: mg.sum(x**3), x)


def message(answer, *args, error=WrongAnswer, **options):
    with pytest.raises(error) as caught:
        check(answer, *(args or (reference, CASES)), **options)
    assert caught.value.__cause__ is None and caught.value.__context__ is None
    return str(caught.value)


def noisy(x):
    warnings.warn("old habits", stacklevel=1)
    print("debugging", np.log(0.0), file=sys.stderr)
    return 3 * x**2


def restoring(x):
    x += 0.1
    x -= 0.1
    return 3 * x**2


def reusing(x, buffer=np.zeros(2)):  # noqa: B008
    buffer[:] = 3 * x**2
    return buffer


@pytest.mark.parametrize(
    "answer",
    [
        lambda x: 3 * x**2,
        lambda x: [3 * v**2 for v in x],
        lambda x: tuple(3 * mg.tensor(x) ** 2),
        lambda x: 3 * jnp.square(x),
        mg.grad(lambda x: mg.sum(x**3)),
        noisy,
        restoring,
        reusing,
    ],
)
def test_a_right_answer_prints_a_line_and_returns_none(answer, capsys, recwarn):
    assert check(answer, reference, iter(CASES)) is None
    out, err = capsys.readouterr()
    assert out.endswith("passes all 2 cases.\n") and not err and not recwarn


def blank(x):
    raise NotImplementedError()


def half_done(x):
    if x[0] < 0:
        raise NotImplementedError("to do")
    return 3 * x**2


@pytest.mark.parametrize(
    "answer, text",
    [
        (None, "write the function"),
        (..., "write the function"),
        (blank, "blank still raises"),
        (half_done, "half_done still raises"),
        (lambda x: 2 * blank(x), "blank still raises"),
        (lambda x: None, "lacks a `return`"),
        (lambda x: ..., "returns nothing"),
        (lambda x: (..., ...), "returns nothing"),
        (lambda x: NotImplemented, "returns nothing"),
    ],
)
def test_a_blank_is_not_attempted(answer, text):
    assert text in message(answer, error=NotAttempted)


def in_place(x):
    x **= 2
    return 3 * x


def failing(x):
    return x[5]


@pytest.mark.parametrize(
    "answer, text",
    [
        (np.array([3.0, 12.0]), "should be a function"),
        (lambda x: np.array([3.0, 12.0]), "same result for every input"),
        (lambda x: 3 * x[None] ** 2, "shape (1, 2), not an array of shape (2,)"),
        (lambda x: 3 * x[:, None] ** 2, "the shape has to be right too"),
        (lambda x: np.sum(3 * x**2), "a single number, not an array"),
        (lambda x: 3 * np.sqrt(x) ** 4, "result[0] is nan, not 27.0"),
        (lambda x: x / 0, "NaN and inf come from"),
        (lambda x: -3 * x**2, "wrong sign"),
        (lambda x: x**2, "0.3333 times"),
        (lambda x: 3 * x**2 * (1 + 1e-5), "not accurate enough"),
        (lambda x: 3 * x**2 + 1j, "not 3.0"),
        (lambda x: 3 * x**2 if x[0] > 0 else None, "is None, not an array"),
        (lambda x: [str(3 * v**2) for v in x], "a list of 2, not an array"),
        (lambda x: (3 * v**2 for v in x), "of type generator"),
        (lambda x: [x, 1.0], "a list of 2, not an array"),
        (lambda x: np.cos, "of type ufunc"),
        (lambda: 0, "raises TypeError"),
        (lambda x: sys.exit(), "raises SystemExit"),
        (lambda x: jnp.pad(x, 1, "no such mode"), "raises NotImplementedError"),
        (in_place, "changes its argument x in place"),
        (failing, "return x[5]"),
    ],
)
def test_a_wrong_answer_is_told_what_is_wrong(answer, text):
    assert text in message(answer)
    np.testing.assert_array_equal(CASES, [[1.0, 2.0], [-3.0, 0.5]])


def test_the_message_has_the_failing_input_and_the_hint_for_that_mistake():
    hints = {"Too early.": lambda x: x, "The power drops by one.": lambda x: 3 * x**3}
    assert message(lambda x: 3 * x**3, hints=hints) == (
        "Wrong: your answer fails 2 of 2 cases. The first is\n"
        "         x: [1.0, 2.0]\n"
        "  you gave: [3.0, 24.0]\n"
        "  expected: [3.0, 12.0]\n"
        "The result[1] is 24.0, not 12.0.\n"
        "Hint: The power drops by one."
    )


@pytest.mark.parametrize(
    "hints", ["Look.", ["Look."], {"Look.": None}, {np.exp: "Look."}, [("Look.", np.exp)]]
)
def test_ways_to_write_hints(hints):
    assert message(np.exp, hints=hints).endswith("Hint: Look.")


def test_a_hint_is_not_given_for_a_chance_agreement_or_another_error():
    hints = {"Sign.": lambda x: np.abs(x), "Index.": IndexError}
    assert "Hint" not in message(lambda x: x, hints=hints)
    assert message(lambda x: 1 / 0, hints=hints).splitlines()[-1].startswith("  in <lambda>")
    assert "Hint: Index." in message(failing, hints=hints)


def test_trees_and_several_arguments():
    def both(a, b):
        return {"pair": (a + b, np.full(2, a)), "name": "sum"}

    cases = [(1.0, 2.0), (3, 4)]
    check(lambda a, b: {"name": "sum", "pair": [a + b, [a, a]]}, both, cases)
    for answer, text in [
        (lambda a, b: both(a, b) | {"pair": (a + b, a)}, "result['pair'][1] is a single number"),
        (lambda a, b: both(a, b) | {"pair": a + b}, "not a tuple of 2"),
        (lambda a, b: both(a, b) | {"name": 1}, "result['name'] is not"),
        (lambda a, b: {"pair": 0}, "with the keys 'pair', 'name'"),
    ]:
        assert text in message(answer, both, cases)


def test_arguments_may_be_ops_tensors_keys_and_lists():
    def draw(f, x, key, scales):
        return f(x) * jax.random.normal(key) * scales[0]

    cases = [(mg.sin, mg.tensor(1.0), jax.random.key(0), [2.0, 3.0])]
    check(draw, draw, cases)
    assert "f: sin" in message(lambda *args: 0.0, draw, cases)
    assert "argument scales" in message(lambda *a: (draw(*a), a[3].pop())[0], draw, cases)


def cube(x):
    return (x**3).sum()


def swallowing(x):
    try:
        return jax.grad(cube)(x)
    except Exception:
        return 3 * x**2


def by_tape(x):
    with mg.Tape(x := mg.tensor(x)) as tape:
        y = cube(x)
    return tape.gradient(y, x)


@pytest.mark.parametrize(
    "answer, name",
    [
        (lambda x: mg.grad(cube)(x), "minigrad's grad"),
        (mg.grad(cube), "minigrad's grad"),
        (mg.jit(mg.grad(cube)), "minigrad's grad"),
        (jax.grad(cube), "jax's grad"),
        (jax.jit(jax.jacfwd(cube)), "jax's jacfwd"),
        (swallowing, "jax's grad"),
        (by_tape, "minigrad's Tape.gradient"),
        (reference, "minigrad's numerical_gradient"),
    ],
)
def test_differentiating_is_noticed_where_the_task_is_to_derive(answer, name):
    for _ in range(2):  # a compiled function must not slip through the second time
        assert f"calls {name}," in message(answer, forbid=DIFFERENTIATORS)
    assert sys.getprofile() is None


def test_ops_can_be_forbidden_and_the_rest_stay_allowed():
    check(lambda x: 3 * mg.square(x), reference, CASES, forbid=[*DIFFERENTIATORS, mg.power])
    for op in mg.registry()["power"], mg.registry()["hstack"]:
        assert f"minigrad's {op.name}" in message(lambda x: mg.hstack([x]) ** 2, forbid=[op])


def test_use_may_differentiate_an_answer_that_may_not():
    check(cube, reference, CASES, use=lambda f, x: mg.grad(f)(x), forbid=DIFFERENTIATORS)


def test_the_instructors_own_mistakes_are_not_laid_at_the_students_door():
    assert "no cases" in message(np.sin, np.sin, [], error=ValueError)
    assert "must be a function" in message(np.sin, 3.0, CASES, error=TypeError)
    assert "Write hints as" in message(np.sin, hints={"a": 1}, error=TypeError)
    assert "can be forbidden" in message(np.sin, forbid=[np.cos], error=TypeError)
    assert "out of bounds" in message(np.sin, failing, CASES, error=IndexError)
    with pytest.raises(ValueError, match=r"no exercise '0\.1'"):
        check_exercise("0.1", np.sin)


def test_what_a_student_sees_in_a_notebook(tmp_path):
    pytest.importorskip("nbclient")
    bodies = ["np.log(0.0)\n    return x", "raise NotImplementedError()", "return x / y"]
    sources = ["import numpy as np\nimport minigrad as mg"]
    sources += [f"def f(x):\n    {body}\nmg.course.check(f, abs, [1.0, 2.0])" for body in bodies]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    refresh.execute(notebook, tmp_path, allow_errors=True)
    (right,), (not_attempted,), (wrong,) = (cell.outputs for cell in notebook.cells[1:])
    assert (right.name, right.text) == ("stdout", "Right: f passes all 2 cases.\n")
    assert not_attempted.ename == "NotAttempted" and len(not_attempted.traceback) == 1
    assert wrong.ename == "WrongAnswer" and wrong.traceback[1:] == [
        "  x: 1.0",
        "It raises NameError: name 'y' is not defined",
        "  in f, line 2: return x / y",
    ]
