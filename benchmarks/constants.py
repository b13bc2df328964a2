"""How much a benchmark's figures hang on the constants that no formula gives.

Each draw moves all of a folder's judged constants at once, in a copy of the package, and runs the benchmark on it:

    python -m benchmarks.constants monitoring -- plants
    python -m benchmarks.constants monitoring --only _LEARNED_SHARE --factor 2 -- plants

A constant is judged if its block of lines says so, or the docstring of its folder.
"""

import argparse
import ast
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import neyman

JUDGED = re.compile("judgement", re.IGNORECASE)


def judged_numbers(path, tree, only):
    lines, is_all = path.read_text().splitlines(), JUDGED.search(path.with_name("__init__.py").read_text())
    for node in tree.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).isupper():
            block = "\n".join(lines[: node.end_lineno]).rpartition("\n\n")[2]
            if is_all or JUDGED.search(block):
                yield from (own for name, own in literals(node.targets[0], node.value) if only in (None, name))


def literals(names, values):
    """Each plain number of an assignment, with its name."""
    if isinstance(names, ast.Tuple) and isinstance(values, ast.Tuple):
        for name, value in zip(names.elts, values.elts):
            yield from literals(name, value)
    elif isinstance(values, ast.Constant) and type(values.value) in (int, float):
        yield names.id, values


def moved(value, factor):
    """A share moves in its odds, and a factor near 1 in its excess, so that each stays what it is."""
    if isinstance(value, int):
        return max(round(value * factor), min(value, 1))
    if 0 < value < 1:
        return value * factor / (1 - value + value * factor)
    return 1 + (value - 1) * factor if 1 < value < 2 else value * factor


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", help="of the package, with commas between them")
    parser.add_argument("benchmark", nargs="+", help="its name and its arguments, after --")
    parser.add_argument("--only", help="the name of one constant, which is then divided and multiplied")
    parser.add_argument("--factor", type=float, default=1.5, help="the furthest that a constant moves")
    parser.add_argument("--draws", type=int, default=6)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    powers = [lambda: -1, lambda: 1] if options.only else [lambda: rng.uniform(-1, 1)] * options.draws
    for draw, power in enumerate(powers):
        with tempfile.TemporaryDirectory() as work:
            package = Path(work, "neyman")
            shutil.copytree(Path(neyman.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
            paths = [path for folder in options.folders.split(",") for path in sorted((package / folder).rglob("*.py"))]
            trees = {path: ast.parse(path.read_text()) for path in paths}
            numbers = [own for path, tree in trees.items() for own in judged_numbers(path, tree, options.only)]
            for number in numbers:
                number.value = moved(number.value, options.factor ** power())
            for path, tree in trees.items():
                path.write_text(ast.unparse(tree))
            print(f"Draw {draw}: {len(numbers)} constants moved", flush=True)
            name, *arguments = options.benchmark
            command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
            subprocess.run(command, env=os.environ | {"PYTHONPATH": work}, check=False)


if __name__ == "__main__":
    main()
