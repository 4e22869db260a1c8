"""The commands that train, and that write reports, pictures and data sets."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from gridzoo import registry
from gridzoo.cli import tables
from gridzoo.cli.arguments import Env, OnePolicy, Seed, Settings, imported, parsed, resumable
from gridzoo.core.errors import InputError
from gridzoo.core.paths import check_is_new, user_path


def train(
    env: Annotated[str, typer.Argument(metavar="ENV|CONFIG.yaml", help="An environment, or a config file.")],
    algo: Annotated[str | None, typer.Option(help="ppo, lstm, maskable, sac, lagrangian, or your own.")] = None,
    steps: int | None = None,
    seed: int | None = None,
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(help="The run folder. Default: a new one in runs/.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run in --out.")] = False,
) -> None:
    """Train a policy, and score it beside the baselines. --set takes options and hyperparameters."""
    from gridzoo.experiments.runs.config import resolve_config
    from gridzoo.experiments.runs.folder import RunFolder, numbered_folder

    flags = {"algo": algo, "steps": steps, "seed": seed}
    changes = parsed(settings) | {key: value for key, value in flags.items() if value is not None}
    config = resolve_config(env, changes, over={"options": RunFolder(Path(env).parent).inputs_to_repeat(env, changes)})
    from gridzoo.experiments.training.train import train as train_run

    name = f"{registry.short_name(config.env)}-{config.algo}"
    with (
        nullcontext(out) if out else numbered_folder(Path("runs"), name) as folder,
        resumable(f"run it again with --out {folder}, and without --overwrite"),
    ):
        tables.print_reports(config.env, config.options, train_run(config, folder, overwrite))


def sweep(
    config: Annotated[Path, typer.Argument(metavar="CONFIG.yaml")],
    out: Annotated[Path | None, typer.Option(help="Default: sweeps/ and the file's name.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Runs at once. Default: one per core, or per worker.")] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the runs, and start none.")] = False,
) -> None:
    """Train every run of a sweep that is not yet finished, and write its report. Exits 1 if any failed."""
    from gridzoo.experiments.sweeps.config import read_sweep
    from gridzoo.experiments.sweeps.run import run_sweep, status_of

    runs = read_sweep(config)
    out = out or Path("sweeps", config.stem)
    if dry_run:
        return tables.print_jobs(runs, [status_of(job, out) for job in runs])
    with resumable("run the same command again"):
        failures = run_sweep(runs, out, jobs, cluster)
    if any(status_of(job, out) == "finished" for job in runs):
        report(out)
    if failures:
        print(f"gridzoo: {len(failures)} of {len(runs)} runs failed: see error.txt in their folders", file=sys.stderr)
    raise typer.Exit(1 if failures else 0)


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A sweep's folder, or any that holds run folders.")],
    out: Annotated[Path | None, typer.Option(help="Default: DIR/report.")] = None,
) -> None:
    """Write one HTML page of tables and learning curves, and the same tables as CSV and Markdown."""
    from gridzoo.experiments.reports.pages import write_report

    tables.print_overview(*write_report(folder, out))


def render(
    env: Env,
    out: Annotated[Path, typer.Option(help="A .gif of the episode, or a .png of its end.")],
    policy: OnePolicy = None,
    seed: Seed = 0,
    settings: Settings = None,
) -> None:
    """Draw a policy's play of one test episode."""
    from gridzoo.experiments.evaluation import rollouts

    rollouts.render(registry.full_id(env), imported(policy), user_path(out), seed, parsed(settings))
    print(out)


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
    from gridzoo.experiments.evaluation import export

    env_id = registry.full_id(env)
    path = user_path(out)
    options = parsed(settings)
    chosen = kind or {".npz": "arrays", ".jsonl": "prompts"}.get(path.suffix.lower(), "minari")
    if not kind and chosen == "minari" and path.suffix[1:].isalpha():
        raise InputError(f"{out}: --out must end in .npz or .jsonl, or name a folder")
    check_is_new(path)
    if policy and chosen != "minari":
        raise InputError(f"--policy is for --format minari, not {chosen}")
    if chosen == "minari":
        export.export_minari(env_id, imported(policy), path, episodes, seed, options)
    else:
        {"arrays": export.export_arrays, "prompts": export.export_prompts}[chosen](
            env_id, path, episodes, seed, options
        )
    print(out)
