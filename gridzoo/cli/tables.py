"""Results as tables. Every cell is printed as plain text, never as markup."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from gridzoo.experiments.report import Report
    from gridzoo.grid.network import Network
    from gridzoo.solvers.dcopf import DcopfResult
    from gridzoo.tasks.base import Task

_MAX_ROWS = 30


def print_environments(tasks: "Mapping[str, type[Task[Any]]]", cases: Sequence[str]) -> None:
    rows = [
        (env_id, (task.__doc__ or "").split("\n")[0], ", ".join(task.baseline_names()))
        for env_id, task in tasks.items()
    ]
    _print_table(["environment", "task", "baselines"], rows, text_columns=3)
    print(f"\nBundled cases: {', '.join(cases)}")


def print_reports(env_id: str, options: Mapping[str, Any], reports: "Sequence[Report]") -> None:
    def percent(share: float | None, digits: int) -> str:
        return "-" if share is None else f"{share:.{digits}%}"

    settings = ", ".join(f"{key}={value}" for key, value in ({"split": "test"} | dict(options)).items())
    print(f"{env_id}, {settings}, {len(reports[0].scores):,} episodes\n")
    rows = [
        (
            report.policy + " *" * report.graded_as_reply,
            f"{report.mean_score:.3f}",
            "{:.3f}-{:.3f}".format(*report.interval),
            percent(report.feasible_share, 1),
            percent(report.mean_gap, 2),
            percent(report.worst_gap, 2),
        )
        for report in reports
    ]
    _print_table(["policy", "score", "95% interval", "feasible", "mean gap", "worst gap"], rows)
    print("\nGaps are to the optimal cost, over the feasible episodes.")
    if any(report.graded_as_reply for report in reports):
        print("* Graded as a reply, since no action can express it.")


def print_dcopf(network: "Network", result: "DcopfResult") -> None:
    print(f"{network.name}: {network.n_buses} buses, {network.n_lines} lines, {network.n_units} units")
    if not result.feasible:
        fleet = network.fleet
        print(
            f"infeasible: no dispatch meets the load of {network.load_mw.sum():,.1f} MW within the limits of "
            f"the lines and the units, which give {fleet.pmin_mw.sum():,.1f} to {fleet.pmax_mw.sum():,.1f} MW"
        )
        return
    print(f"optimal: {result.cost:,.2f} $/h")
    ids, fleet = network.bus_ids, network.fleet
    units = [
        (unit + 1, ids[fleet.bus[unit]], result.dispatch_mw[unit], fleet.pmin_mw[unit], fleet.pmax_mw[unit])
        for unit in fleet.working_units()
    ]
    _print_first(["unit", "bus", "output MW", "min MW", "max MW"], units)
    _print_first(["bus", "load MW", "price $/MWh"], list(zip(ids, network.load_mw, result.lmp, strict=True)))
    binding = [
        (line + 1, ids[network.from_bus[line]], ids[network.to_bus[line]], result.flow_mw[line], result.mu[line])
        for line in (abs(result.mu) > 1e-9).nonzero()[0]
    ]
    _print_first(["binding line", "from", "to", "flow MW", "mu $/MWh"], binding)


def _print_first(headers: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        print()
        _print_table(headers, rows[:_MAX_ROWS], text_columns=0)
    if len(rows) > _MAX_ROWS:
        print(f"and {len(rows) - _MAX_ROWS:,} more: --json gives them all")


def _print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int = 1) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, header in enumerate(headers):
        table.add_column(header, justify="left" if position < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:z,.2f}" if isinstance(cell, float) else str(cell) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # a pipe gets one line per row
    console.print(table)
