"""`python -m benchmarks [WORD ...]` times the rows whose names hold any of the words."""

import importlib
import sys
from pathlib import Path

from threadpoolctl import threadpool_info

from benchmarks.harness import report


def main():
    words = [word.lower() for word in sys.argv[1:]]
    rows = [
        row
        for path in sorted(Path(__file__).parent.glob("rows_*.py"))
        for row in importlib.import_module(f"benchmarks.{path.stem}").ROWS
        if not words or any(word in row.name.lower() for word in words)
    ]
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    print(f"{blas['internal_api']} {blas.get('architecture', '')}, {blas['num_threads']} threads")
    print("Columns: input, Covaria, fastest agreeing peer, ratio")
    held = [report(row) for row in rows]
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
