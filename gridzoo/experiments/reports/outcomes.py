"""Where a game was trained under several options: how its outcomes change with them, as one figure."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gridzoo.experiments.reports.results import Row, Setting
from gridzoo.plots.outcomes import MOST_LINES, outcome_lines

FORMATS = ("svg", "pdf", "png")


def outcome_figures(
    settings: Sequence[Setting], all_rows: Sequence[Sequence[Row]]
) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Each such game's name, and its figure in each format. The option with the most values lies along the axis."""
    for env in dict.fromkeys(setting.env for setting in settings if getattr(setting.task, "outcomes", None)):
        trained = [
            (setting, row)
            for setting, rows in zip(settings, all_rows, strict=True)
            for row in rows
            if setting.env == env and "seeds" in row and setting.runs[0].folder.revision() == setting.task.revision
        ]
        given = [setting.runs[0].config.options for setting, _ in trained]
        task: Any = trained[0][0].task if trained else None
        defaults = {key: task.options_schema.model_fields[key].default for options in given for key in options}
        values = {key: [options.get(key, default) for options in given] for key, default in defaults.items()}
        varied = {key: _shown(key, each) for key, each in values.items() if len(set(_shown(key, each))) > 1}
        if not varied:
            continue
        along = max(varied, key=lambda key: (len(set(varied[key])), _is_number(varied[key][0])))
        has_policies = len({row["policy"] for _, row in trained}) > 1
        lines: dict[tuple[str, ...], list[list[Any]]] = {}
        for place, (_, row) in enumerate(trained):
            words = [_in_words(key, each[place]) for key, each in varied.items() if key != along]
            point = [varied[along][place], *(row.get(name, np.nan) for name in task.outcomes)]
            lines.setdefault((*words, *[row["policy"]] * has_policies), []).append(point)
        if len(lines) <= MOST_LINES:
            in_order = {words: sorted(points, key=lambda point: point[0]) for words, points in lines.items()}
            yield env, outcome_lines(along, list(task.outcomes.values()), in_order, FORMATS)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _shown(key: str, values: list[Any]) -> list[Any]:
    """Numbers if all are. A list or a mapping goes by its length, as in "2 owners", where that tells them apart."""
    if all(map(_is_number, values)):
        return values
    whole = [value if isinstance(value, str) else json.dumps(value) for value in values]
    brief = [
        f"{len(value)} {key}" if isinstance(value, dict | list) else f"default {key}" if value is None else text
        for value, text in zip(values, whole, strict=True)
    ]
    return brief if len(set(brief)) == len(set(whole)) else whole


def _in_words(key: str, shown: Any) -> str:
    return shown if str(shown).endswith(f" {key}") else f"{key}={shown}"
