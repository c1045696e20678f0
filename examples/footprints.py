"""Which way did the walker go? Ten footprints, and the line through them."""

import numpy as np

from covaria import fit_line

FOOTPRINTS = np.column_stack(
    [
        [2.4, 0.7, 2.9, 2.2, 3.0, 2.7, 1.6, 1.1, 1.6, 0.9],
        [2.5, 0.5, 2.2, 1.9, 3.1, 2.3, 2.0, 1.0, 1.5, 1.1],
    ]
)


def main():
    line = fit_line(FOOTPRINTS)
    np.set_printoptions(precision=6, suppress=True)
    print("mean:        ", line.point)
    print("direction:   ", line.direction, "(from the earlier footprints to the later ones)")
    print("variances:   ", line.variances)
    print(f"straightness: {line.straightness:.3f}")
    print(f"angle error:  {np.degrees(line.angle_error):.1f} degrees")
    print("\nThe rotated track:\n  along  across")
    for along, across in line.rotate(FOOTPRINTS):
        print(f"{along:7.3f} {across:7.3f}")


if __name__ == "__main__":
    main()
