"""The `minigrad` command. Each subcommand has a function that declares it, and one that runs it."""

from __future__ import annotations

import argparse
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from minigrad.checking.ops import OpCheck, checks_of, find_ops, severity
from minigrad.checking.verdict import METHODS
from minigrad.course.lab import DEFAULT_FOLDER, lab

_MOST_PANELS = 6


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="minigrad", description="A kit for learning and teaching automatic differentiation."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    _add_lab(commands)
    _add_check(commands)
    options = parser.parse_args(argv)
    return options.run(options)


def _add_lab(commands: Any) -> None:
    parser = commands.add_parser(
        "lab",
        help="copy the course to a folder of your own, and open it in JupyterLab",
        description="Copy the lessons and exercise sheets to DIR, and open JupyterLab there. "
        "Files that are already in DIR are never overwritten.",
    )
    parser.add_argument(
        "folder", nargs="?", default=DEFAULT_FOLDER, metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument("--copy-only", action="store_true", help="do not open JupyterLab")
    parser.add_argument(
        "--solutions", action="store_true", help="also copy the solved sheets, to DIR/solutions"
    )
    parser.set_defaults(
        run=lambda options: lab(options.folder, options.copy_only, options.solutions)
    )


def _add_check(commands: Any) -> None:
    parser = commands.add_parser(
        "check",
        help="check ops' gradients against finite differences and jax.grad",
        description="Check the gradient of each op on its examples. Exits 1 if a rule is wrong.",
    )
    parser.add_argument(
        "ops", nargs="*", metavar="OP", help="an op, or a family such as linalg (default: all)"
    )
    parser.add_argument(
        "--plot",
        type=_picture_file,
        metavar="FILE",
        help=f"save error against step size, for the {_MOST_PANELS} worst ops, as .png, .svg, ...",
    )
    parser.set_defaults(run=_run_check, error=parser.error)


def _picture_file(text: str) -> Path:
    from matplotlib.backend_bases import FigureCanvasBase  # slow to import

    path = Path(text)
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise argparse.ArgumentTypeError(f"'{text}' must end in a format such as .png or .svg")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder '{path.parent}'")
    return path


def _run_check(options: argparse.Namespace) -> int:
    try:
        ops = find_ops(options.ops)
    except ValueError as error:
        options.error(str(error))
    width = max(len(op.name) for op in ops)

    def show(name: str, family: str, errors: Sequence[str], verdict: str) -> None:
        cells = [e.ljust(max(len(m), 5)) for e, m in zip(errors, METHODS, strict=True)]
        print(name.ljust(width), family.ljust(6), *cells, verdict, sep="  ", flush=True)

    print("Largest relative error against finite differences, in float64\n")
    show("op", "family", METHODS, "verdict")
    rows = []
    for row in checks_of(ops):
        errors = [f"{row.errors[m]:.0e}" if m in row.errors else "-" for m in METHODS]
        show(row.name, row.family, errors, row.verdict)
        rows.append(row)

    for row in rows:
        if row.report is not None and not row.report.ok:
            print(f"\n{row.name}\n{row.report}")
    counts = Counter(row.verdict for row in rows)
    print("\n" + ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    if options.plot:
        try:
            _save_plot(rows, options.plot)
        except (OSError, ValueError) as error:
            options.error(f"cannot save the plot: {error}")
        print(f"Saved {options.plot}")
    return 1 if counts["wrong"] else 0


def _save_plot(rows: Sequence[OpCheck], path: Path) -> None:
    from matplotlib.figure import Figure  # with no pyplot, no display is needed

    from minigrad import viz

    ranked = [(severity(r.report), r.name, r.call) for r in rows if r.report is not None and r.call]
    if not ranked:
        raise ValueError("none of these ops has a gradient")
    shown = sorted(ranked, key=lambda entry: entry[0], reverse=True)[:_MOST_PANELS]
    across = min(len(shown), 2)
    down = math.ceil(len(shown) / across)

    def panel(f: Any, xs: Any, ax: Any) -> Any:
        return viz.plot_error(lambda xs: f(*xs), xs, ax=ax)

    with viz.style():
        figure = Figure(figsize=(8 * across, 4.5 * down), layout="constrained")
        for i, (_, name, (f, xs)) in enumerate(shown, start=1):
            panel(f, xs, figure.add_subplot(down, across, i)).set_title(name)
        figure.savefig(path)
