"""Small tables with known answers, and simulated ones."""

import numpy as np

import covaria as cv

LDA, QDA = cv.LinearDiscriminantAnalysis, cv.QuadraticDiscriminantAnalysis
RDA, Grouped = cv.RegularizedDiscriminantAnalysis, cv.GroupedDiscriminantAnalysis
Sebestyen, Prototypes = cv.SebestyenClassifier, cv.PrototypeClassifier
FROM_MOMENTS = [LDA, QDA, Sebestyen, Grouped]
CLASSIFIERS = [*FROM_MOMENTS, RDA, Prototypes]

KITE = np.array([[8.0, 6], [-8, -6], [-3, 4], [3, -4]])
KITES = np.tile(KITE, (10, 1))
KITES_VARIANCES = [2000 / 39, 500 / 39]


def diamond(x, y):
    return np.array([[x - 1.0, y], [x + 1, y], [x, y - 1], [x, y + 1]])


def labelled(*classes):
    X = np.concatenate([np.reshape(rows, (len(rows), -1)) for rows in classes]).astype(float)
    return X, np.repeat(np.arange(len(classes)), [len(rows) for rows in classes])


TWO_DIAMONDS = labelled(diamond(0, 0), diamond(1, 4))
THREE_DIAMONDS = labelled(diamond(-2, 0), diamond(2, 0), diamond(0, 3))


def blobs(size=40, width=4, class_count=3, seed=0):
    """Shuffled, overlapping classes of unlike shapes."""
    random = np.random.default_rng(seed)
    X, y = labelled(
        *(
            random.standard_normal((size, width))
            @ (np.eye(width) + random.standard_normal((width, width)) * 0.5 / width**0.5)
            + random.standard_normal(width) * 2 / width**0.5
            for _ in range(class_count)
        )
    )
    order = random.permutation(len(y))
    return X[order], y[order]


def close(actual, expected, tolerance=1e-9):
    """Equal within a share of the largest value expected."""
    scale = np.abs(np.nan_to_num(expected, posinf=0, neginf=0)).max()
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)
