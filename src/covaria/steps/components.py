"""Principal components of the standardised columns, so that units do not matter."""

from dataclasses import dataclass

import numpy as np

from covaria.core.errors import InputError
from covaria.core.linalg.counts import count_kept, is_share
from covaria.core.moments.moments import Moments
from covaria.core.moments.principal import Eigensystem, column_scales
from covaria.core.records import record
from covaria.core.types import Floats
from covaria.core.wording import count_of
from covaria.steps.step import Projection


@record("components step", "wanted")
@dataclass(frozen=True)
class Components(Projection):
    def directions(self, moments: Moments) -> Floats:
        if self.wanted > (most := min(moments.width, moments.row_count)):
            raise InputError(
                f"{self.wanted} components were asked for, but there are at most {most}."
            )
        total = moments.total()
        scales = column_scales(total)
        spectrum = Eigensystem(
            total, 1 / scales, None if is_share(self.wanted) else int(self.wanted)
        )
        count = np.count_nonzero(spectrum.values[: count_kept(spectrum.values, self.wanted)])
        return spectrum.axes(max(1, int(count))) / scales

    def describe(self, directions: Floats, names: tuple[str, ...]) -> str:
        return f"{count_of(len(directions), 'principal component')} of their standardised values"
