"""Time minigrad beside its peers: `python -m tests.benchmarks [PART] [-k TEXT]`."""

import argparse
import importlib

PARTS = ["headline", "wide", "growth", "pictures"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("part", nargs="?", choices=PARTS, help="all if left out")
parser.add_argument("-k", default="", help="only rows whose name holds this text")
arguments = parser.parse_args()
for part in [arguments.part] if arguments.part else PARTS:
    importlib.import_module(f"tests.benchmarks.{part}").main(arguments.k)
    print()
