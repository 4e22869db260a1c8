"""A report: one self-contained HTML page, the same tables as CSV and Markdown, and its figures."""

import base64
import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment

from gridzoo.core.errors import DataWarning
from gridzoo.core.paths import user_path
from gridzoo.experiments.evaluation.report import difference_in_words
from gridzoo.experiments.reports.folder import write_report_files
from gridzoo.experiments.reports.results import Row, Setting, by_setting, interval_of, read_runs
from gridzoo.plots.curves import MOST_CURVES, Curve, learning_curves
from gridzoo.tasks.base import Metric

_MOST_FIGURES = 24
_METHOD = (
    "Every policy of a setting meets the same test episodes. Brackets are 95% percentile bootstrap intervals over "
    "seeds, which are too narrow when seeds are few. IQM is the mean of the middle half of the seeds, and equals the "
    "mean for fewer than four. A difference is from the better of constant and rule, episode by episode. Its 95% "
    "interval counts the spread over episodes, and over seeds if there are several. On a case, rule may read the whole "
    "network, of which a policy is shown a part. "
    "Gaps are to the optimal cost, over feasible episodes. "
    "Constraint cost is an episode's sum of violations, as its mean. Training time is CPU time."
)


class Table(NamedTuple):
    headers: list[str]
    rows: list[list[str]]
    text_columns: int = 1


def _with_interval(name: str) -> Callable[[Row], str]:
    return lambda row: (
        f"{row[name]:.3f}"
        + (" [{:.3f}, {:.3f}]".format(row[f"{name}_low"], row[f"{name}_high"]) if f"{name}_low" in row else "")
    )


_COLUMNS: dict[str, tuple[str, Any]] = {  # a row's key: its header, and its format
    "seeds": ("seeds", "{}"),
    "mean": ("mean", _with_interval("mean")),
    "iqm": ("IQM", _with_interval("iqm")),
    "difference": (
        "less the best baseline",
        lambda row: difference_in_words(row["difference"], row.get("difference_margin")),
    ),
    "feasible_share": ("feasible", "{:.1%}"),
    "mean_gap": ("mean gap", "{:.2%}"),
    "worst_gap": ("worst gap", "{:.1%}"),
    "mean_return": ("return", "{:z,.4f}"),
    "mean_constraint_cost": ("constraint cost", "{:,.2f}"),
    "steps": ("steps", "{:,}"),
    "train_seconds": ("training, s", "{:,.0f}"),
}


def _cell(row: Row | None, key: str) -> str:
    form = _COLUMNS[key][1] if key in _COLUMNS else lambda row: f"{row[key]:,.{2 * (abs(row[key]) < 10)}f}"
    if row is None or key not in row or (key == "iqm" and "seeds" not in row):
        return ""
    return form.format(row[key]) if isinstance(form, str) else form(row)


def _cells(row: Row, *keys: str) -> list[str]:
    return [_cell(row, key) for key in keys]


def _results_table(setting: Setting, rows: Sequence[Row]) -> Table:
    measures = setting.measure_labels()
    columns = {key: header for key, (header, _) in _COLUMNS.items()} | {"mean": setting.task.metric.label}
    *first, steps, seconds = columns
    keys = [key for key in (*first, *measures, steps, seconds) if any(key in row for row in rows)]
    headers = [(columns | measures)[key] for key in keys]
    return Table(["policy", *headers], [[row["policy"], *(_cell(row, key) for key in keys)] for row in rows])


def _trial_cell(row: Row | None) -> str:
    difference = _cell(row, "difference") if row and "seeds" in row else ""
    return f"{_cell(row, 'mean')}, {difference}" if difference else _cell(row, "mean")


def _trials_table(rows: Sequence[Row]) -> Table:
    cells = {(row["policy"], row["trial"]): row for row in rows}
    policies, trials = (list(dict.fromkeys(row[key] for row in rows)) for key in ("policy", "trial"))
    return Table(
        ["policy", *trials],
        [[policy, *(_trial_cell(cells.get((policy, trial))) for trial in trials)] for policy in policies],
    )


def _overview(settings: Sequence[Setting], all_rows: Sequence[Sequence[Row]]) -> Table:
    headers = ["setting", "policy", "seeds", "mean", "best baseline", "difference", "constraint cost", "training, s"]
    table = Table(headers, [], text_columns=2)
    for setting, rows in zip(settings, all_rows, strict=True):
        metric = setting.task.metric
        best = _best_baseline(setting, rows)
        title = setting.title if metric.sign > 0 else f"{setting.title}: {metric.label}, lower is better"
        beside = f"{best['policy']} {best['mean']:.3f}" if best else ""
        last_keys = "difference", "mean_constraint_cost", "train_seconds"
        table.rows.extend(
            [title, row["policy"], *_cells(row, "seeds", "mean"), beside, *_cells(row, *last_keys)]
            for row in rows
            if "seeds" in row
        )
    return table


def _best_first(setting: Setting, rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: -setting.task.metric.sign * row.get("mean", 0))


def _best_baseline(setting: Setting, rows: Sequence[Row]) -> Row | None:
    baselines = (row for row in rows if "seeds" not in row and "mean" in row)
    fair = _best_first(setting, (row for row in baselines if row["policy"] not in setting.task.peeking_baselines))
    return next((row for row in fair if row["policy"] == rows[0].get("baseline", row["policy"])), None)


def _curves(setting: Setting, rows: Sequence[Row]) -> tuple[Metric, dict[str, Curve]]:
    """Every policy's, the best first."""
    curves = {}
    for row in _best_first(setting, (row for row in rows if "seeds" in row)):
        each = [run.curve for run in setting.policies[row["policy"]]]
        steps = each[0].steps
        values = np.array([np.interp(steps, own.steps, own.values) for own in each])
        curves[row["policy"]] = Curve(steps, values.mean(axis=0), *interval_of(np.mean, values))
    return setting.runs[0].curve.metric, curves


def write_report(folder: Path, out: Path | None = None) -> tuple[Path, Table]:
    """Returns the page, and its first table."""
    runs, left_out = read_runs(user_path(folder))
    settings = by_setting(runs, left_out)
    out = user_path(out or folder / "report")
    all_rows = [setting.rows() for setting in settings]
    sections = []
    flat: dict[str, list[Row]] = {"results": [], "trials": [], "curves": []}
    files: dict[str, bytes] = {}
    for number, (setting, rows) in enumerate(zip(settings, all_rows, strict=True), 1):
        trials = setting.trial_rows()
        measure, curves = _curves(setting, rows)
        points = [
            {"policy": label, "metric": measure.name, **dict(zip(Curve._fields, point, strict=True))}
            for label, curve in curves.items()
            for point in np.transpose(curve).tolist()
        ]
        for name, found in (("results", rows), ("trials", trials), ("curves", points)):
            flat[name] += [{"env": setting.env, "options": setting.options, **row} for row in found]
        section = {
            "title": setting.title,
            "episodes": rows[0]["episodes"],
            "results": _results_table(setting, rows),
            "trials": _trials_table(trials),
        }
        if number <= _MOST_FIGURES:
            best = _best_baseline(setting, rows)
            shown = dict(list(curves.items())[:MOST_CURVES])
            levels = {f"{best['policy']}, on test": best["mean"]} if best and measure == setting.task.metric else {}
            if (on_val := setting.runs[0].curve.baseline) is not None:
                levels = {"best baseline": on_val}
            drawn = learning_curves(setting.title, shown, levels, f"{measure.label} on val", ("svg", "pdf"))
            files |= {f"figures/{number:02}-{setting.env}-curves.{suffix}": each for suffix, each in drawn.items()}
            section |= {"figure": base64.b64encode(drawn["svg"]).decode(), "is_cut": len(curves) > MOST_CURVES}
        sections.append(section)
    for name, found in flat.items():
        files[f"{name}.csv"] = _as_csv(found).encode()
    overview = _overview(settings, all_rows)
    content = {
        "name": folder.resolve().name,
        "method": _METHOD,
        "overview": overview,
        "sections": sections,
        "left_out": left_out,
    }
    for suffix in ("html", "md"):
        templates = Environment(
            autoescape=suffix == "html", trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
        )
        templates.filters["plain"] = _plain_markdown
        template = Path(__file__).with_name(f"page.{suffix}.jinja").read_text(encoding="utf-8")
        files[f"report.{suffix}"] = templates.from_string(template).render(content).encode()
    write_report_files(out, files)
    if left_out:
        name, cause = next(iter(left_out.items()))
        warnings.warn(f"the report leaves out {len(left_out)} of the runs ({name}: {cause})", DataWarning, stacklevel=2)
    return out / "report.html", overview


def _plain_markdown(text: str) -> str:
    """Brackets alone make no link, and an underscore inside a word no emphasis."""
    return re.sub(r"([\\`*<>|&~#]|(?<=\])[(\[:]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(str(text).split()))


def _as_csv(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n")
    writer.writeheader()
    for row in rows:  # a spreadsheet would run text that starts like a formula
        writer.writerow(
            {
                key: re.sub(r"^(?=\s*[=+@-])", "'", value) if isinstance(value, str) else value
                for key, value in row.items()
            }
        )
    return text.getvalue()
