"""`python -m benchmarks.embeddings FILE.npz`: whether rounding the queries changes verdicts.

The file holds real embeddings `X` in float32, and their classes `y`. It fails if 0.5% change.
"""

import sys

import numpy as np

import covaria as cv

CLASSIFIERS = [cv.LinearDiscriminantAnalysis, cv.QuadraticDiscriminantAnalysis, cv.AutoClassifier]


def main(path):
    with np.load(path) as file:
        X, y = file["X"], file["y"]
    random, worst = np.random.default_rng(0), 0.0
    is_new = random.random(len(y)) < 0.25
    new = X[is_new]
    rounded = {"float16": new.astype(np.float16), "noise": new + random.normal(0, 1e-7, new.shape)}
    for kind in CLASSIFIERS:
        model = kind().fit(X[~is_new], y[~is_new])
        found = model.assign(new)
        print(f"{kind.__name__}: accuracy {np.mean(found.nearest == y[is_new]):.1%}")
        for name, rows in rounded.items():
            other = model.assign(rows)
            changed = np.mean((other.verdict != found.verdict) | (other.assigned != found.assigned))
            print(f"  {name} changes {changed:.1%} of the verdicts")
            worst = max(worst, changed)
    return int(worst >= 0.005)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
