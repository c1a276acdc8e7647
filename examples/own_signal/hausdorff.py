"""hausdorff.py: how far the two masks stray from each other, as a share of the frame's diagonal."""

import numpy as np
from scipy.ndimage import distance_transform_edt as distance_to_zero

import rbqe


@rbqe.signal(better="lower")
def hausdorff(primary: rbqe.Prediction, referee: rbqe.Prediction) -> float:
    if primary.empty or referee.empty:
        return 0.0 if primary.empty and referee.empty else 1.0
    a, b = primary.mask, referee.mask
    return max(distance_to_zero(~b)[a].max(), distance_to_zero(~a)[b].max()) / np.hypot(*a.shape)
