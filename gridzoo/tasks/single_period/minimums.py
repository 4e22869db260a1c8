"""Every unit of a case is on, so at night their minimums may pass the load. They give way, and the load does not."""

import numpy as np

from gridzoo.data.profiles.profile import Profile
from gridzoo.grid.network import Network

MINIMUM_MARGIN = 1.05  # the lightest load is at least this times the units' minimums


def minimum_scale(pmin_mw: np.ndarray, peak_mw: float, profile: Profile) -> float:
    """The largest share of their positive minimums, in hundredths, that units can keep in the lightest `train` hour."""
    return scale_for_load(pmin_mw, peak_mw * profile.demand[profile.in_split("train")].min())


def scale_for_load(pmin_mw: np.ndarray, lightest_mw: float) -> float:
    room_mw = lightest_mw / MINIMUM_MARGIN
    is_positive = pmin_mw > 0
    if pmin_mw.sum() <= room_mw or not is_positive.any():
        return 1.0
    share = (room_mw - pmin_mw[~is_positive].sum()) / pmin_mw[is_positive].sum()
    return float(np.floor(100 * share) / 100)


def with_minimums_scaled(network: Network, scale: float) -> Network:
    pmin_mw = network.fleet.pmin_mw
    return network if scale == 1 else network.with_unit_limits(pmin_mw=np.minimum(pmin_mw, scale * pmin_mw))


def minimum_notes(scale: float) -> dict[str, float]:
    return {"minimum_scale": scale} if scale < 1 else {}
