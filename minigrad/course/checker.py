"""`check`: try a student's function on several inputs, and say what is wrong with it."""

from __future__ import annotations

import copy
import inspect
import linecache
import sys
import textwrap
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from minigrad.course.compare import Tolerance, labelled, show, snapshot
from minigrad.course.shortcuts import Shortcut, forbidding, names_of
from minigrad.engine import Tensor

Function = Callable[..., Any]
Hints = str | Mapping[Any, Any] | Iterable[Any]

_ROUND_OFF = Tolerance(1e-12, 1e-14)  # what is left of x += h, x -= h


class CheckFailed(AssertionError):
    """An answer did not pass. It has to be an error, since that is all that nbgrader counts."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of the frames, which are only the checker's."""
        lines = str(self).splitlines()
        return [textwrap.fill(line, 88, subsequent_indent="  ") for line in lines]


class NotAttempted(CheckFailed):
    """The answer is still blank."""


class WrongAnswer(CheckFailed):
    """The answer is wrong. The message has the failing input and a hint."""


@dataclass
class _Outcome:
    """What came of one call: a value, or an error."""

    value: Any = None
    error: BaseException | None = None
    changed: int | None = None  # the place of an argument that was written to


def check(
    answer: Any,
    reference: Function,
    cases: Iterable[Any],
    hints: Hints | None = None,
    *,
    rtol: float = 1e-6,
    atol: float = 1e-8,
    forbid: Iterable[Function] = (),
    use: Function | None = None,
) -> None:
    """Print a line if `answer` agrees with `reference` on every case, and raise if it does not.

    A case is a tuple of arguments, or else the only argument. Results may be numbers, arrays,
    tensors or trees of them, and their shapes must be equal. The error is `NotAttempted` for
    a blank answer, and otherwise `WrongAnswer`.

    `hints` maps each message to the mistake that it is about: a function that makes this
    mistake, or the class of the exception that it causes. A message that maps to None, or
    `hints` as one string, is for any other wrong answer.

    The answer may not call the functions and ops in `forbid`, such as `DIFFERENTIATORS`.
    With `use`, what is compared is `use(answer, *case)` and not `answer(*case)`.

    >>> slope = lambda x: mg.numerical_gradient(mg.sin, x)
    >>> mg.course.check(np.cos, slope, [0.5, 2.0], {"That is f, not its slope.": np.sin})
    Right: cos passes all 2 cases.
    """
    __tracebackhide__ = True  # for pytest
    if not callable(reference):
        raise TypeError(f"The reference must be a function, not {reference!r:.60}.")
    inputs = [case if isinstance(case, tuple) else (case,) for case in cases]
    if not inputs:
        raise ValueError("There are no cases, so any answer would pass. Give several inputs.")
    trial = _Trial(answer, reference, inputs, _read_hints(hints), Tolerance(rtol, atol))
    # nbgrader gives no marks to a cell that writes to stderr, as warnings do.
    with warnings.catch_warnings(action="ignore"), redirect_stderr(sys.stdout):
        failure = trial.judge(names_of(forbid), use)
    if failure:
        raise failure from None
    count = f"all {len(inputs)} cases" if len(inputs) > 1 else "the one case"
    print(f"Right: {trial.name} passes {count}.")


def _read_hints(hints: Hints | None) -> dict[str, Any]:
    """Each message with its mistake. Pairs may be written either way round."""
    if hints is None or isinstance(hints, str):
        return {hints: None} if hints else {}
    table: dict[str, Any] = {}
    for hint in hints.items() if isinstance(hints, Mapping) else hints:
        match hint:
            case str(message):
                table[message] = None
            case (str(message), mistake) | (mistake, str(message)) if mistake is None or callable(
                mistake
            ):
                table[message] = mistake
            case _:
                raise TypeError(f"Write hints as {{message: mistaken function}}, not {hint!r:.80}.")
    return table


def _fresh(case: tuple[Any, ...]) -> tuple[Any, ...]:
    """A copy of the arguments, so that no call can spoil them for the next."""

    def copied(leaf: Any) -> Any:
        immutable = callable(leaf) or isinstance(leaf, Tensor | jax.Array)
        return leaf if immutable else copy.deepcopy(leaf)

    return jax.tree.map(copied, case)


def _is_blank(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return bool(value) and all(map(_is_blank, value))
    return value is None or value is ... or value is NotImplemented


def _arrays_in(argument: Any) -> Any:
    """The part of an argument that can be compared with its copy."""
    numeric = np.ndarray | np.generic | float | int | complex | str | set
    return snapshot(jax.tree.map(lambda x: x if isinstance(x, numeric) else None, argument))


class _Trial:
    """One answer, set against the reference."""

    def __init__(
        self,
        answer: Any,
        reference: Function,
        cases: list[tuple[Any, ...]],
        hints: dict[str, Any],
        tolerance: Tolerance,
    ) -> None:
        self.answer, self.reference, self.cases = answer, reference, cases
        self.hints, self.tolerance = hints, tolerance
        name = getattr(answer, "__name__", "")
        self.name = name if name.isidentifier() else "your answer"

    def judge(self, forbidden: dict[int, str], use: Function | None) -> CheckFailed | None:
        """The error to raise, or None if the answer is right."""
        if _is_blank(self.answer):
            return NotAttempted("Not attempted yet: write the function, and run its cell.")
        if not callable(self.answer):
            return WrongAnswer(
                f"Wrong: the answer is {show(snapshot(self.answer))}, but should be a function, "
                "which is then tried on several inputs."
            )
        wants = [snapshot(self.reference(*_fresh(case))) for case in self.cases]
        try:
            outcomes = [self._run(case, forbidden, use) for case in self.cases]
        except Shortcut as shortcut:
            return WrongAnswer(
                f"Wrong: {self.name} calls {shortcut}, which this exercise asks you to do without."
            )
        failing = [
            i
            for i, (outcome, want) in enumerate(zip(outcomes, wants, strict=True))
            if outcome.error is not None
            or outcome.changed is not None
            or self.tolerance.mismatch(outcome.value, want)
        ]
        if not failing:
            return None
        return self._blank(outcomes) or WrongAnswer(self._explain(outcomes, wants, failing))

    def _run(self, case: Any, forbidden: dict[int, str], use: Function | None) -> _Outcome:
        returned = []

        def watched(*args: Any, **kwargs: Any) -> Any:
            with forbidding(forbidden):
                result = self.answer(*args, **kwargs)
            returned.append(result)
            return result

        args = _fresh(case)
        try:
            value = snapshot(use(watched, *args) if use else watched(*args))
        except (Exception, SystemExit) as error:
            if returned and _is_blank(returned[-1]):  # which is what `use` stumbled over
                return _Outcome(returned[-1])
            return _Outcome(error=error)
        for place, (after, before) in enumerate(zip(args, case, strict=True)):
            if _ROUND_OFF.mismatch(_arrays_in(after), _arrays_in(before)):
                return _Outcome(value, changed=place)
        return _Outcome(value)

    def _own_frames(self, error: BaseException) -> list[tuple[Any, int]]:
        """The frames of the traceback that are in the student's code."""
        modules = {"__main__", getattr(self.answer, "__module__", None)}
        frames = traceback.walk_tb(error.__traceback__)
        return [(frame, n) for frame, n in frames if frame.f_globals.get("__name__") in modules]

    def _blank(self, outcomes: list[_Outcome]) -> NotAttempted | None:
        for error in (o.error for o in outcomes if isinstance(o.error, NotImplementedError)):
            last = list(traceback.walk_tb(error.__traceback__))[-1]
            if last in self._own_frames(error) or not str(error):  # and not a library's refusal
                return NotAttempted(
                    f"Not attempted yet: {last[0].f_code.co_name} still raises "
                    "NotImplementedError. Put your code in place of that line, and run its cell."
                )
        if all(o.error is None and o.changed is None and _is_blank(o.value) for o in outcomes):
            return NotAttempted(
                f"Not attempted yet: {self.name} returns nothing. If you have written it, "
                "it lacks a `return`."
            )
        return None

    def _explain(self, outcomes: list[_Outcome], wants: list[Any], failing: list[int]) -> str:
        outcome, want, case = outcomes[failing[0]], wants[failing[0]], self.cases[failing[0]]
        names = self._argument_names(len(case))
        rows = [(name, show(snapshot(arg))) for name, arg in zip(names, case, strict=True)]
        sign = None  # of a mistake that could be made in any exercise
        if isinstance(outcome.error, WrongAnswer):  # `use` has found the fault itself
            finding = str(outcome.error)
        elif outcome.error is not None:
            finding = self._describe_error(outcome.error)
        elif outcome.changed is not None:
            finding = f"It changes its argument {names[outcome.changed]} in place."
        else:
            rows += [("you gave", show(outcome.value)), ("expected", show(want))]
            found = [self.tolerance.mismatch(outcomes[i].value, wants[i]) for i in failing]
            mismatches = list(filter(None, found))
            finding = mismatches[0].text
            sign = self._constant(outcomes, wants) or self.tolerance.pattern(mismatches)
        advice = [text for text, mistake in self.hints.items() if mistake is None]
        hint = " ".join(filter(None, [sign, *advice]))
        if outcome.changed is None:
            hint = self._known_mistake(outcomes, outcome.error) or hint
        else:
            hint = "The caller still needs that. Work on a copy, or write `a = a + b` for `a += b`."

        width = max((len(label) for label, _ in rows), default=0)
        table = [labelled(label.rjust(width + 2), text) for label, text in rows]
        heading = f"Wrong: {self.name} fails {len(failing)} of {len(outcomes)} cases. The first is"
        return "\n".join([heading, *table, finding, *([f"Hint: {hint}"] if hint else [])])

    def _argument_names(self, count: int) -> list[str]:
        names: list[str] = []
        with suppress(ValueError):  # some built-in functions have no signature
            parameters = inspect.signature(self.reference).parameters.values()
            names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        return names[:count] + [f"input {i + 1}" for i in range(len(names), count)]

    def _describe_error(self, error: BaseException) -> str:
        text = f"It raises {type(error).__name__}: {textwrap.shorten(str(error), 400)}"
        for frame, number in self._own_frames(error)[-1:]:
            line = linecache.getline(frame.f_code.co_filename, number).strip()
            text += f"\n  in {frame.f_code.co_name}, line {number}: {line}"
        return text

    def _known_mistake(self, outcomes: list[_Outcome], error: BaseException | None) -> str | None:
        """The hint for the mistake that gives the same results as the answer, on every case."""
        roughly = Tolerance(max(self.tolerance.rtol, 1e-5), self.tolerance.atol)

        def explains(mistake: Function, case: Any, outcome: _Outcome) -> bool:
            try:
                value = snapshot(mistake(*_fresh(case)))
            except Exception as its_error:  # a mistaken function may well raise
                return type(its_error) is type(outcome.error)
            return outcome.error is None and not roughly.mismatch(outcome.value, value)

        for message, mistake in self.hints.items():
            if isinstance(mistake, type) and issubclass(mistake, BaseException):
                if isinstance(error, mistake):
                    return message
            elif mistake and all(map(explains, [mistake] * len(outcomes), self.cases, outcomes)):
                return message
        return None

    def _constant(self, outcomes: list[_Outcome], wants: list[Any]) -> str | None:
        def all_alike(values: list[Any]) -> bool:
            return not any(self.tolerance.mismatch(value, values[0]) for value in values)

        if all_alike([outcome.value for outcome in outcomes]) and not all_alike(wants):
            return "It gives the same result for every input. Compute it from the arguments."
        return None
