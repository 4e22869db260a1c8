"""A learning curve as TensorBoard's events, in one file that the run knows by name."""

import io
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter


def append_events(file: Path, points: Sequence[Mapping[str, Any]]) -> None:
    content = io.BytesIO()
    records = RecordWriter(content)
    for point in points:
        event = Event(wall_time=time.time(), step=point["steps"])
        for name, value in point.items():
            if name != "steps" and value is not None:
                tag = name.replace("_", "/", 1) if name.startswith(("val_", "train_")) else name
                event.summary.value.add(tag=tag, simple_value=value)
        records.write(event.SerializeToString())
    file.parent.mkdir(exist_ok=True)
    with file.open("ab") as events:
        events.write(content.getvalue())
