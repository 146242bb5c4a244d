"""The built-in ops, in four families: array, math, linalg and nn.

Each may import from those before it in that list. `array` reaches arithmetic only through
tensors' operators and methods.
"""
