"""Graphs: the same nodes as on a tape, with shapes in place of values, run by XLA.

Read `graph`, then `body` and `call`, then `jit`. Control flow and `vmap` are ops that hold a body.
"""
