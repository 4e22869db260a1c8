"""Each command imports what it needs when it runs, so that `--help` and `solve` start quickly."""

import json
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from gridzoo import registry
from gridzoo.cli import experiments, language_models, tables
from gridzoo.cli.arguments import AsJson, Env, Seed, Settings, imported, parsed
from gridzoo.core.errors import InputError, MissingExtraError, SolverError
from gridzoo.core.version import __version__

app = typer.Typer(
    help=f"gridzoo {__version__}: graded power-grid environments on one exact DC-OPF kernel.",
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command("list")
def list_environments() -> None:
    """Show the environments, their baselines and the bundled cases."""
    from gridzoo.data.cases.loading import BUNDLED_CASES

    tables.print_environments(
        {env_id: registry.task_class(env_id) for env_id in registry.TASKS | registry.GAMES}, BUNDLED_CASES
    )


@app.command()
def solve(
    case: Annotated[str, typer.Argument(help="A bundled name or a grid file.")],
    n1: Annotated[bool, typer.Option("--n1", help="Also survive the loss of any one line.")] = False,
    factor: Annotated[
        float | None, typer.Option(help="Emergency limits over normal ones. Implies --n1. Default: 1.2.")
    ] = None,
    unit_outages: Annotated[bool, typer.Option("--unit-outages", help="And of any one unit. Implies --n1.")] = False,
    periods: Annotated[
        str | None,
        typer.Option(help="A date, or FIRST:STOP from 0. Default: all, or one day of over a week."),
    ] = None,
    commit: Annotated[bool | None, typer.Option(help="Start and stop units. Default: if the case has any.")] = None,
    picture: Annotated[Path | None, typer.Option(help="Draw the schedule in this .png, .svg or .pdf file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Solve a case's DC-OPF, or its schedule if it has series, storage or commitment. Exits 1 if it is infeasible."""
    from gridzoo.cli.solve import show_dcopf, show_schedule
    from gridzoo.data.cases.loading import load_case
    from gridzoo.solvers.problems.security import DEFAULT_EMERGENCY_FACTOR

    network = load_case(case)
    factor = DEFAULT_EMERGENCY_FACTOR if (n1 or unit_outages) and factor is None else factor
    has_time = network.n_periods > 1 or network.storage or network.commitment or network.ramps
    if not (has_time or periods or commit or picture):
        is_feasible = show_dcopf(network, factor, unit_outages, as_json)
    elif unit_outages:
        raise InputError("--unit-outages is for a case of one period, and this is a schedule: use solve_dcopf")
    else:
        is_feasible = show_schedule(network, periods, commit, factor, picture, as_json)
    raise typer.Exit(0 if is_feasible else 1)


@app.command("eval")
def evaluate(
    env: Env,
    policy: Annotated[
        list[str] | None,
        typer.Option(help="A baseline, a run or module:attribute; may be repeated. Default: every baseline."),
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(min=1, help="Default: 1,000, or fewer where each takes a search.")
    ] = None,
    seed: Seed = 0,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Score policies on the same test episodes. --set takes the environment's options."""
    from gridzoo.experiments.evaluation.evaluate import compare, shared_options

    env_id = registry.full_id(env)
    names = policy or registry.task_class(env_id).baseline_names()
    policies = list(map(imported, names))
    options = shared_options(env_id, policies, parsed(settings))
    reports = compare(env_id, policies, episodes, seed, options)
    reports = [replace(report, policy=name) for report, name in zip(reports, names, strict=True)]
    if as_json:
        print(json.dumps([report.summary() for report in reports]))
    else:
        tables.print_reports(env_id, options, reports)


for command in (experiments.train, experiments.sweep, experiments.report, experiments.render, experiments.export):
    app.command()(command)
app.command()(language_models.play)
app.command()(language_models.serve)


def main() -> None:
    """Bad input exits 2 with one line."""
    warnings.formatwarning = lambda message, *_, **__: f"gridzoo: {message}\n"
    try:
        registry.import_own_tasks()
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="gridzoo", standalone_mode=False))
    except typer.TyperException as error:
        _fail(error.format_message())
    except (InputError, MissingExtraError, OSError) as error:
        _fail(str(error))
    except MemoryError as error:
        _fail(f"out of memory: {error}".strip(": "))
    except SolverError as error:
        _fail(str(error), code=3)


def _fail(message: str, code: int = 2) -> None:
    print("gridzoo:", " ".join(message.split("\n")), file=sys.stderr)
    sys.exit(code)
