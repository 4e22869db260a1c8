"""The commands for language models."""

import json
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

import typer

from gridzoo import registry
from gridzoo.cli import tables
from gridzoo.cli.arguments import AsJson, Env, Seed, Settings, parsed, resumable


def play(
    env: Env,
    model: Annotated[str, typer.Option(envvar="MODEL_NAME")],
    base_url: Annotated[str, typer.Option(envvar="API_BASE_URL", help="Such as http://127.0.0.1:8000/v1.")],
    episodes: Annotated[int | None, typer.Option(min=1, max=10**6, help="Default: 30.")] = None,
    seed: Seed = 0,
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(help="For transcripts. Default: a folder in plays/.")] = None,
    concurrency: Annotated[int, typer.Option(min=1, max=1000)] = 8,
    retries: Annotated[int, typer.Option(min=0)] = 4,
    timeout: Annotated[float, typer.Option(min=0.001, help="Seconds for each reply.")] = 600,
    max_tokens: Annotated[int | None, typer.Option(min=1)] = None,
    temperature: float | None = None,
    tools: Annotated[bool, typer.Option(help="Offer tools; or else actions are written as JSON.")] = True,
    as_json: AsJson = False,
) -> None:
    """Score a model behind an OpenAI-compatible endpoint, whose key is OPENAI_API_KEY. Exits 1 if that failed."""
    from gridzoo.experiments.evaluation.model_play import Endpoint, play_model

    env_id = registry.full_id(env)
    options = parsed(settings)
    given = {"model": model, "offers_tools": tools, "max_tokens": max_tokens, "temperature": temperature}
    request = {key: value for key, value in given.items() if value is not None}
    endpoint = Endpoint(base_url, concurrency, retries, timeout)
    with resumable("run the same command again"):
        outcome = play_model(env_id, options, endpoint, request, episodes, seed, out)
    if as_json:
        print(json.dumps(outcome.summaries()))
    elif outcome.baselines:
        tables.print_reports(env_id, options, [*outcome.baselines, *outcome.reports])
        print(f"Episodes: {', '.join(f'{count} {kind}' for kind, count in outcome.counts.items())}")
        print(f"Transcripts: {outcome.folder}")
    if failures := outcome.counts["endpoint failures"]:
        message = f"{failures} episodes are not scored, and another run will play them: {outcome.failure:.300}"
        print("gridzoo:", " ".join(message.split()), file=sys.stderr)
    raise typer.Exit(1 if failures else 0)


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    host: Annotated[str, typer.Option(help="Anyone who can reach it can use it.")] = "127.0.0.1",
    openenv: Annotated[bool, typer.Option("--openenv", help="Speak OpenEnv's protocol.")] = False,
    max_episodes: Annotated[int, typer.Option(min=1)] = 1000,
    idle_seconds: Annotated[float, typer.Option(min=0.001, help="After which an episode expires.")] = 1800,
    settings: Settings = None,
) -> None:
    """Serve every task over HTTP. --set gives options to each task that has them."""
    make_app = resolve_name(f"gridzoo.llm.serving.{'openenv_server' if openenv else 'server'}:make_app")
    from gridzoo.llm.serving import server

    server.serve(make_app(parsed(settings), max_episodes, idle_seconds), host, port)
