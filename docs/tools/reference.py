"""Pages made from the code. `python docs/tools/reference.py` rewrites the op table, docs/ops.md."""

import inspect
import textwrap
from pathlib import Path

import minigrad as mg
from minigrad.engine.op import Function, Kind

MODULES = {"mg": mg, "mg.nn": mg.nn, "mg.linalg": mg.linalg, "mg.random": mg.random}
GRADIENTS = {Kind.COMPOSED: "composed", Kind.NO_GRADIENT: "none"}
INTRODUCTION = """\
# Op table

Names and signatures follow NumPy, SciPy and `jax.nn`. An op has its own *rule*, is *composed* of
other ops, or has *none* because it is not differentiable. Only an op that is not composed can be
overridden. `minigrad check` tests them all. This page is written by `docs/tools/reference.py`.
"""


def public(prefix, module):
    return {f"{prefix}.{name}": getattr(module, name) for name in sorted(module.__all__)}


def ops_by_family():
    families = {family: {} for family in ("math", "array", "nn", "linalg", "random")}
    for prefix, module in MODULES.items():
        for name, value in public(prefix, module).items():
            if isinstance(value, Function):
                families[value.family][name] = value
    return families


def parameters(function):
    """A signature without its annotations, and with dtypes by name."""

    def plain(p):
        default = p.default.__name__ if isinstance(p.default, type) else p.default
        return p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else default)

    given = inspect.signature(function).parameters.values()
    return str(inspect.Signature([plain(p) for p in given if p.name != "self"]))


def op_table():
    lines = [INTRODUCTION]
    for family, ops in ops_by_family().items():
        lines += [f"## {family}", "", "| op | gradient | what it does |", "| --- | --- | --- |"]
        for name, op in ops.items():
            summary = " ".join(op.__doc__.split("\n\n")[0].split()).replace("|", "\\|")
            lines.append(
                f"| `{name}{parameters(op)}` | {GRADIENTS.get(op.kind, 'rule')} | {summary} |"
            )
        lines.append("")
    return "\n".join(lines)


def entry(name, value, directive="function"):
    """One object in reStructuredText; for a class, with its own documented members."""
    body = inspect.getdoc(value) or ""
    if isinstance(value, property):
        directive, signature = "property", ""
    elif isinstance(value, type):
        directive, signature = "class", ""
        for key, member in vars(value).items():
            is_member = inspect.isfunction(member) or isinstance(member, property)
            if is_member and member.__doc__ and not key.startswith("_"):
                body += "\n\n" + entry(key, member, "method")
    else:
        signature = parameters(value)
    return f".. py:{directive}:: {name}{signature}\n\n{textwrap.indent(body, '   ')}\n"


def api_page():
    core = {name: v for name, v in public("mg", mg).items() if not isinstance(v, Function)}
    sections = {"Tensors, tapes, graphs, transforms and checking": core}
    sections |= {
        f"mg.{name}": public(f"mg.{name}", getattr(mg, name))
        for name in ("optim", "passes", "viz", "course")
    }
    sections |= {f"Ops: {family}": ops for family, ops in ops_by_family().items()}
    parts = ["API reference\n=============\n"]
    for title, members in sections.items():
        parts.append(f"{title}\n{'-' * len(title)}\n")
        documented = {
            k: v
            for k, v in members.items()
            if inspect.isroutine(v) or isinstance(v, type | Function)
        }
        parts += [entry(name, value) for name, value in documented.items()]
    return "\n".join(parts)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "ops.md").write_text(op_table(), encoding="utf-8", newline="\n")
