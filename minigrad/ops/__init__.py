"""The built-in ops, in families: array, math, linalg, nn and random.

Each may import from those before it in that list. `array` reaches arithmetic only through
tensors' operators and methods.
"""
