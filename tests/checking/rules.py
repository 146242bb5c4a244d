"""Functions with rules of one's choosing, right or wrong."""

import minigrad as mg


def with_rule(f, rule):
    @mg.custom_gradient
    def custom(x):
        return f(x), lambda g: rule(g, x)

    return custom


def scaled(f, factor):
    """`f`, with a gradient that is `factor` times the true one."""
    return with_rule(f, lambda g, x: factor * mg.vjp(f, x)[1](g)[0])


def square(x):
    return x * x
