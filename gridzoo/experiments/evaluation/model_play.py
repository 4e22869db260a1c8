"""A language model's run over a task: concurrent, resumable, and reported as any other policy is."""

import asyncio
import hashlib
import json
import math
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from gridzoo.core.errors import InputError, needs_extra
from gridzoo.core.paths import read_json, user_path, write_whole
from gridzoo.core.progress import progress_bar
from gridzoo.experiments.evaluation.evaluate import report_on
from gridzoo.experiments.evaluation.report import Report
from gridzoo.experiments.runs.inputs import digests_of, read_inputs, with_absolute_paths
from gridzoo.llm.client.chat import ChatModel, EndpointError
from gridzoo.llm.sampler import EpisodeSampler
from gridzoo.llm.sessions.starting import start_session, text_sampler
from gridzoo.registry import short_name

with needs_extra("llm"):
    import openai

FORMAT_VERSION = 1
DEFAULT_EPISODES = 30
_FAILURES_IN_A_ROW = 8  # after which the endpoint is taken to be down
_SHORTEST_SECRET = 8  # a shorter key is a placeholder, such as EMPTY
_KINDS = ("full marks", "lower marks", "unreadable", "truncated", "endpoint failures")
_HUGGING_FACE = re.compile(r"(.+\.)?(huggingface\.co|endpoints\.huggingface\.cloud)")


def _is_plain_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(has_address) and not (parts.username or parts.query)


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    concurrency: int = 8
    retries: int = 4
    timeout_seconds: float = 600

    def __post_init__(self) -> None:
        if not _is_plain_url(self.base_url):
            raise InputError(
                "the base URL must look like https://HOST/v1, with no key in it: that goes in OPENAI_API_KEY"
            )
        if not re.fullmatch(r"[!-~]*", self.key):
            raise InputError("the API key holds a space, a line break or a character that is not ASCII")

    @property
    def key(self) -> str:
        parts = urlsplit(self.base_url)
        is_hugging_face = parts.scheme == "https" and _HUGGING_FACE.fullmatch(parts.hostname or "")
        return ((is_hugging_face and os.environ.get("HF_TOKEN")) or os.environ.get("OPENAI_API_KEY", "")).strip()


@dataclass(frozen=True)
class Outcome:
    folder: Path
    baselines: list[Report]
    reports: list[Report]  # the model's, and one without its truncated episodes if it had any
    counts: dict[str, int]
    failure: str  # the endpoint's last

    def summaries(self) -> list[dict[str, Any]]:
        own = [report.summary() | {"counts": self.counts} for report in self.reports]
        return [report.summary() for report in self.baselines] + own


def play_model(
    env_id: str,
    options: dict[str, Any],
    endpoint: Endpoint,
    request: dict[str, Any],
    episodes: int | None = None,
    seed: int = 0,
    out: Path | None = None,
) -> Outcome:
    """`request` holds the `model`, `offers_tools`, and the sampling settings. Saved episodes are not replayed."""
    options = {"split": "test"} | with_absolute_paths(env_id, options)
    sampler = text_sampler(env_id, options)
    task = sampler.task
    folder = _folder(env_id, task.revision, options, endpoint, request, out)
    count = min(episodes or min(DEFAULT_EPISODES, task.test_episodes), task.most_episodes)
    files = {each: folder / "episodes" / f"{each}.json" for each in range(seed, seed + count)}
    missing = {each: file for each, file in files.items() if not _is_settled(read_json(file), endpoint)}
    asyncio.run(_play_all(sampler, missing, endpoint, request))

    records = [read_json(file) for file in files.values()]
    kinds = np.array([_kind(record) for record in records])
    results = [record["result"] for record in records if "result" in record]
    failure = next((record["error"] for record in reversed(records) if "error" in record), "")
    outcome = Outcome(folder, [], [], {kind: int((kinds == kind).sum()) for kind in _KINDS}, failure)
    if not results:
        return outcome
    is_scored = kinds != "endpoint failures"
    played: list[Any] = [report_on(task, name, name, count, seed) for name in task.baseline_names()]
    baselines = [report.of_episodes(is_scored) for report in played]
    unmeasured = {key for key in task.measures if any(key not in each for each in results)}
    keys = baselines[0].results.keys() - {"return", "constraint_cost"} - unmeasured
    columns = {key: np.array([each.get(key, 0) for each in results]) for key in keys}
    reports = [replace(baselines[0], policy=request["model"], results=columns)]
    to_beat = [report for report in baselines if report.policy in task.baselines_to_beat()]
    is_whole = kinds[is_scored] != "truncated"
    if is_whole.any() and not is_whole.all():
        name = f"{request['model']}, the {is_whole.sum()} not truncated"
        reports.append(replace(reports[0].of_episodes(is_whole), policy=name))
    reports[0] = reports[0].beside(to_beat)
    return replace(outcome, baselines=[report.beside(to_beat) for report in baselines], reports=reports)


def _is_settled(record: dict[str, Any], endpoint: Endpoint) -> bool:
    """An episode that ran out of time is played again only if it is given more."""
    return "result" in record and record.get("timeout_seconds", math.inf) >= endpoint.timeout_seconds


def _kind(record: dict[str, Any]) -> str:
    if "result" not in record:
        return "endpoint failures"
    if record["truncated"]:
        return "truncated"
    result = record["result"]
    return "unreadable" if result.get("format") == 0 else "full marks" if result["score"] > 0.999 else "lower marks"


def _folder(
    env_id: str, revision: int, options: dict[str, Any], endpoint: Endpoint, request: dict[str, Any], out: Path | None
) -> Path:
    inputs = digests_of(read_inputs(env_id, options))
    about = {"format": FORMAT_VERSION, "env": env_id, "options": options, "inputs": inputs}
    text = json.dumps(about | {"base_url": endpoint.base_url} | request, indent=2, sort_keys=True, default=str)
    name = f"{short_name(env_id)}-{request['model']:.80}-{hashlib.sha256(text.encode()).hexdigest():.8}"
    name += f"-r{revision}" if revision > 1 else ""
    folder = user_path(out or Path("plays", re.sub(r"[^\w.-]", "_", name)))
    settings = json.loads(text) | {"revision": revision}
    if folder.exists() and any(folder.iterdir()):
        _check_is_same_play(folder, settings)
    write_whole(folder / "settings.json", json.dumps(settings, indent=2, sort_keys=True))
    return folder


def _check_is_same_play(folder: Path, settings: dict[str, Any]) -> None:
    saved = read_json(folder / "settings.json")
    if not saved:
        raise InputError(f"{folder} exists and holds no play: choose another --out")
    saved.setdefault("revision", 1)
    changed = [key for key in saved | settings if saved.get(key) != settings.get(key)]
    if "revision" in changed and "env" not in changed:
        raise InputError(
            f"{folder} was played on revision {saved['revision']} of {short_name(settings['env'])}, "
            f"whose scores do not compare with those of revision {settings['revision']}: choose another --out"
        )
    if changed:
        raise InputError(f"{folder} was played with another value of {changed[0]}: choose another --out")


async def _play_one(model: ChatModel, sampler: EpisodeSampler, seed: int, timeout_seconds: float) -> dict[str, Any]:
    session = start_session(sampler, seed)
    messages = [{"role": "user", "content": session.prompt}]
    try:
        limit = await model.converse(session, messages)
    except EndpointError as error:
        return {"seed": seed, "error": str(error), "messages": messages}
    reason = (await asyncio.to_thread(session.grade)).reason
    record = {"seed": seed, "reason": reason, "result": session.result, "truncated": limit is not None, "limit": limit}
    if limit == "time":
        record["timeout_seconds"] = timeout_seconds
    return record | {"messages": messages}


async def _play_all(
    sampler: EpisodeSampler, files: dict[int, Path], endpoint: Endpoint, request: dict[str, Any]
) -> None:
    key = endpoint.key
    waiting = iter(files)  # shared by the workers
    failures = 0

    async def work() -> None:
        nonlocal failures
        for seed in waiting:
            record = await _play_one(model, sampler, seed, endpoint.timeout_seconds)
            text = json.dumps(record, indent=1)
            if len(key) >= _SHORTEST_SECRET:  # a server may echo it
                text = text.replace(json.dumps(key)[1:-1], "[key]")
            write_whole(files[seed], text)
            bar.advance(counter)
            failures = failures + 1 if "error" in record else 0
            if failures >= _FAILURES_IN_A_ROW:
                return

    settings: dict[str, Any] = {"max_retries": endpoint.retries, "timeout": endpoint.timeout_seconds}
    with progress_bar() as bar:
        counter = bar.add_task("episodes", total=len(files))
        async with openai.AsyncOpenAI(base_url=endpoint.base_url, api_key=key or "none", **settings) as client:
            model = ChatModel(client, **request)
            await asyncio.gather(*(work() for _ in range(endpoint.concurrency)))
