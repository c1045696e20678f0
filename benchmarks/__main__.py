"""`python -m benchmarks [--gaussian] [WORD ...]` times the rows whose names hold any of the words.

Simulated classes are skewed, clustered and heavy-tailed, unless `--gaussian` is given.
"""

import compileall
import importlib
import sys
from pathlib import Path

from threadpoolctl import threadpool_info

import covaria
from benchmarks import inputs
from benchmarks.harness import report


def main():
    inputs.is_gaussian = "--gaussian" in sys.argv
    words = [word.lower() for word in sys.argv[1:] if word != "--gaussian"]
    # An installed package is compiled, as the peers are.
    compileall.compile_dir(Path(covaria.__file__).parent, quiet=1)
    rows = [
        row
        for path in sorted(Path(__file__).parent.glob("rows_*.py"))
        for row in importlib.import_module(f"benchmarks.{path.stem}").ROWS
        if not words or any(word in row.name.lower() for word in words)
    ]
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    print(f"{blas['internal_api']} {blas.get('architecture', '')}, {blas['num_threads']} threads")
    print("Columns: input, Covaria, fastest agreeing peer, ratio, [ratio to the last release]")
    held = [report(row) for row in rows]
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
