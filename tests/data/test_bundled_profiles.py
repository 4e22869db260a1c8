"""The profiles that the package ships."""

import numpy as np
import pytest

from gridzoo.data.profiles.loading import load_profile


@pytest.mark.parametrize(("name", "shape"), [("gb", (806, 48)), ("rts_gmlc", (366, 24))])
def test_profiles_split_into_disjoint_days(name, shape):
    profile = load_profile(name)
    assert len(profile.demand) == shape[0] * shape[1]
    assert 0.3 < profile.demand.min() < profile.demand.max() == 1
    splits = [np.unique(profile.date[profile.in_split(split)]) for split in ("train", "val", "test")]
    assert len(np.unique(np.concatenate(splits))) == sum(map(len, splits)) == shape[0]
    assert min(map(len, splits)) >= 0.09 * shape[0]
