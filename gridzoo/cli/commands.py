"""Each command imports what it needs when it runs, so that `--help` and `solve` start quickly."""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from gridzoo import __version__, registry
from gridzoo.cli import tables
from gridzoo.core.errors import InputError, MissingExtraError, SolverError
from gridzoo.core.paths import user_path

app = typer.Typer(
    help=f"gridzoo {__version__}: graded power-grid environments on one exact DC-OPF kernel.",
    add_completion=False,
    pretty_exceptions_enable=False,
)

Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="May be repeated.")]
Env = Annotated[str, typer.Argument(help="An id, or a short name such as DCOPF.")]
Seed = Annotated[int, typer.Option(min=0, max=2**62)]
OnePolicy = Annotated[str | None, typer.Option(help="A baseline or a run folder. Default: the reference.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]


@app.command("list")
def list_environments() -> None:
    """Show the environments, their baselines and the bundled cases."""
    from gridzoo.grid.cases import BUNDLED_CASES

    tables.print_environments(
        {env_id: registry.task_class(env_id) for env_id in registry.TASKS | registry.GAMES}, BUNDLED_CASES
    )


@app.command()
def solve(
    case: Annotated[str, typer.Argument(help="A bundled name or a MATPOWER file.")],
    n1: Annotated[bool, typer.Option("--n1", help="Also survive the loss of any one line.")] = False,
    factor: Annotated[
        float | None, typer.Option(help="Emergency limits over normal ones. Implies --n1. Default: 1.2.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Solve a case's DC-OPF. Exits 1 if it is infeasible."""
    from gridzoo import load_case, solve_dcopf
    from gridzoo.cli.solve import print_dcopf
    from gridzoo.solvers.security import DEFAULT_EMERGENCY_FACTOR, security_report

    network = load_case(case)
    factor = DEFAULT_EMERGENCY_FACTOR if n1 and factor is None else factor
    result = solve_dcopf(network, emergency_factor=factor)
    security = None if factor is None else security_report(network, result, factor)
    if as_json:
        print(json.dumps(result.summary() | (security or {})))
    else:
        print_dcopf(network, result, security)
    raise typer.Exit(0 if result.feasible else 1)


@app.command("eval")
def evaluate(
    env: Env,
    policy: Annotated[
        list[str] | None, typer.Option(help="A baseline or a run folder; may be repeated. Default: every baseline.")
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(min=1, help="Default: 1,000, or fewer where each takes a search.")
    ] = None,
    seed: Seed = 0,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Score policies on the same test episodes. --set takes the environment's options."""
    from gridzoo.experiments.evaluation import compare, shared_options

    env_id = registry.full_id(env)
    policies = policy or registry.task_class(env_id).baseline_names()
    options = shared_options(env_id, policies, _parsed(settings))
    reports = compare(env_id, policies, episodes, seed, options)
    if as_json:
        print(json.dumps([report.summary() for report in reports]))
    else:
        tables.print_reports(env_id, options, reports)


@app.command()
def train(
    env: Annotated[str, typer.Argument(metavar="ENV|CONFIG.yaml", help="An environment, or a config file.")],
    algo: Annotated[str | None, typer.Option(help="ppo, lstm or maskable.")] = None,
    steps: int | None = None,
    seed: int | None = None,
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(help="The run folder. Default: a new one in runs/.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run in --out.")] = False,
) -> None:
    """Train a policy, and score it beside the baselines. --set takes options and hyperparameters."""
    from gridzoo.experiments.config import resolve_config

    flags = {"algo": algo, "steps": steps, "seed": seed}
    config = resolve_config(env, _parsed(settings) | {key: value for key, value in flags.items() if value is not None})
    from gridzoo.experiments import training

    name = f"{registry.short_name(config.env)}-{config.algo}"
    out = out or next(path for number in count(1) if not (path := Path("runs", f"{name}-{number}")).exists())
    with _resumable(f"run it again with --out {out}, and without --overwrite"):
        tables.print_reports(config.env, config.options, training.train(config, out, overwrite))


@app.command()
def sweep(
    config: Annotated[Path, typer.Argument(metavar="CONFIG.yaml")],
    out: Annotated[Path | None, typer.Option(help="Default: sweeps/ and the file's name.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Runs at once. Default: one per core, or per worker.")] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the runs, and start none.")] = False,
) -> None:
    """Train every run of a sweep that is not yet finished, and write its report. Exits 1 if any failed."""
    from gridzoo.experiments.sweep import run_sweep, status_of
    from gridzoo.experiments.sweep_config import read_sweep

    runs, out = read_sweep(config), out or Path("sweeps", config.stem)
    if dry_run:
        return tables.print_jobs(runs, [status_of(job, out) for job in runs])
    with _resumable("run the same command again"):
        failures = run_sweep(runs, out, jobs, cluster)
    if any(status_of(job, out) == "finished" for job in runs):
        report(out)
    if failures:
        print(f"gridzoo: {len(failures)} of {len(runs)} runs failed: see error.txt in their folders", file=sys.stderr)
    raise typer.Exit(1 if failures else 0)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A sweep's folder, or any that holds run folders.")],
    out: Annotated[Path | None, typer.Option(help="Default: DIR/report.")] = None,
) -> None:
    """Write one HTML page of tables and learning curves, and the same tables as CSV and Markdown."""
    from gridzoo.experiments.pages import write_report

    tables.print_overview(*write_report(folder, out))


@app.command()
def render(
    env: Env,
    out: Annotated[Path, typer.Option(help="A .gif of the episode, or a .png of its end.")],
    policy: OnePolicy = None,
    seed: Seed = 0,
    settings: Settings = None,
) -> None:
    """Draw a policy's play of one test episode."""
    from gridzoo.experiments import rollouts

    rollouts.render(registry.full_id(env), policy, user_path(out), seed, _parsed(settings))
    print(out)


@app.command()
def export(
    env: Env,
    out: Annotated[Path, typer.Option(help="A new file or folder.")],
    kind: Annotated[
        Literal["arrays", "prompts", "minari"] | None,
        typer.Option("--format", help="Default: arrays for .npz, prompts for .jsonl, and otherwise minari."),
    ] = None,
    policy: OnePolicy = None,
    episodes: Annotated[int, typer.Option(min=1, max=10**9)] = 1000,
    seed: Seed = 0,
    settings: Settings = None,
) -> None:
    """Write instances with their optimal answers, prompts, or a policy's episodes as a Minari data set."""
    from gridzoo.experiments import export

    env_id, path, options = registry.full_id(env), user_path(out), _parsed(settings)
    chosen = kind or {".npz": "arrays", ".jsonl": "prompts"}.get(path.suffix.lower(), "minari")
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{out} exists: choose another --out")
    if policy and chosen != "minari":
        raise InputError(f"--policy is for --format minari, not {chosen}")
    if chosen == "minari":
        export.export_minari(env_id, policy, path, episodes, seed, options)
    else:
        {"arrays": export.export_arrays, "prompts": export.export_prompts}[chosen](
            env_id, path, episodes, seed, options
        )
    print(out)


@contextmanager
def _resumable(how: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"gridzoo: stopped. To go on, {how}", file=sys.stderr)
        raise typer.Exit(130) from None


def _parsed(settings: list[str] | None) -> dict[str, Any]:
    from gridzoo.core.yaml_files import parse_yaml

    parsed = {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {setting!r}")
        is_file = Path(value).suffix and user_path(value).exists()
        parsed[key.strip()] = value if is_file else parse_yaml(value, f"--set {key}")
    return parsed


def main() -> None:
    """Bad input exits 2 with one line."""
    warnings.formatwarning = lambda message, *_, **__: f"gridzoo: {message}\n"
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="gridzoo", standalone_mode=False))
    except typer.TyperException as error:
        message, code = error.format_message(), 2
    except (InputError, MissingExtraError, OSError) as error:
        message, code = str(error), 2
    except SolverError as error:
        message, code = str(error), 3
    print("gridzoo:", " ".join(message.split("\n")), file=sys.stderr)
    sys.exit(code)
