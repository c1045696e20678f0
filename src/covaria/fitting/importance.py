"""Which columns tell the classes apart."""

import numpy as np

from covaria.core.types import Floats
from covaria.models.classifier import Classifier


def deciding_columns(model: Classifier) -> Floats:
    """Each column's share in the separation of the class means, by the model's own measure."""
    moments = model.moments
    centres = np.array(np.broadcast_to(moments.mean, moments.means.shape))
    parts = np.maximum(model.contributions(centres, np.arange(len(centres))).sum(axis=0), 0)
    return np.asarray(parts / (parts.sum() or 1.0))
