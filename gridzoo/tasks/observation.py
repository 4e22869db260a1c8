"""What an agent sees: a view of the state, as one array of named features or as a dict of arrays."""

import numpy as np
from gymnasium import spaces

from gridzoo.core.batch import Floats

Observation = np.ndarray | dict[str, np.ndarray]  # each with a leading batch axis
OBSERVATION_LIMIT = 5.0


def observation_box(n_features: int) -> spaces.Box:
    return spaces.Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, (n_features,), np.float32)


def as_observation(*features: np.ndarray) -> Floats:
    """Features with a leading batch axis, side by side and inside `observation_box`."""
    columns = [feature.reshape(len(feature), feature[0].size) for feature in features]
    return _clipped(np.concatenate(columns, axis=1, dtype=np.float32))


class Features:
    """A flat observation's features in order, each with its shape: `Features(load=(), price=n_units)`.

    Features that alternate, as those of each unit may, are nested: `units=Features(size=(), price=()).times(n_units)`.
    """

    def __init__(self, **shapes: int | tuple[int, ...] | np.dtype) -> None:
        fields = {name: each if isinstance(each, np.dtype) else (np.float32, each) for name, each in shapes.items()}
        self.dtype = np.dtype(list(fields.items()))
        self.names = tuple(shapes)
        self.size = self.dtype.itemsize // np.dtype(np.float32).itemsize

    def times(self, count: int) -> np.dtype:
        return np.dtype((self.dtype, (count,)))

    def space(self) -> spaces.Box:
        return observation_box(self.size)

    def joined(self, **arrays: np.ndarray) -> Floats:
        """The observation, from an array for each name."""
        return as_observation(*[arrays[name] for name in self.names])

    def blank(self, *batch_shape: int) -> np.ndarray:
        """Records of zeros, whose fields NumPy or a compiled loop fills in by name."""
        return np.zeros(batch_shape, self.dtype)

    def flat(self, records: np.ndarray) -> Floats:
        """The observation that filled `records` hold. It takes over their memory."""
        return _clipped(np.ndarray((*records.shape, self.size), np.float32, records))


def _clipped(flat: Floats) -> Floats:
    np.minimum(flat, OBSERVATION_LIMIT, out=flat)
    return np.maximum(flat, -OBSERVATION_LIMIT, out=flat)
