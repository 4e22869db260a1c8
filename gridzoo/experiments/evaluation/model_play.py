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
from gridzoo.llm.sampler import Dealer
from gridzoo.llm.sessions.starting import deal_session, text_dealer
from gridzoo.registry import short_name

with needs_extra("llm"):
    import openai

FORMAT_VERSION = 1
DEFAULT_EPISODES = 30
_FAILURES_IN_A_ROW = 8  # after which the endpoint is taken to be down
_SHORTEST_SECRET = 8  # a shorter key is a placeholder, such as EMPTY
_KINDS = ("full marks", "lower marks", "unreadable", "truncated", "endpoint failures")
_HUGGING_FACE = re.compile(r"(.+\.)?(huggingface\.co|endpoints\.huggingface\.cloud)")


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    concurrency: int = 8
    retries: int = 4
    timeout_seconds: float = 600

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.base_url)
            is_plain = (
                parts.scheme in ("http", "https")
                and parts.hostname
                and parts.port != 0
                and not (parts.username or parts.query)
            )
        except ValueError:
            is_plain = False
        if not is_plain:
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
    dealer = text_dealer(env_id, options)
    task = dealer.task
    folder = _folder(env_id, task.revision, options, endpoint, request, out)
    seeds = range(seed, seed + min(episodes or min(DEFAULT_EPISODES, task.test_episodes), task.most_episodes))
    files = {each: folder / "episodes" / f"{each}.json" for each in seeds}
    missing = {each: file for each, file in files.items() if not _is_settled(read_json(file), endpoint)}
    asyncio.run(_play_all(dealer, missing, endpoint, request))

    records = [read_json(file) for file in files.values()]
    kinds, results = np.array(list(map(_kind, records))), [each["result"] for each in records if "result" in each]
    failure = next((record["error"] for record in reversed(records) if "error" in record), "")
    outcome = Outcome(folder, [], [], {kind: int((kinds == kind).sum()) for kind in _KINDS}, failure)
    if not results:
        return outcome
    is_scored = kinds != "endpoint failures"
    played: list[Any] = [report_on(task, name, name, len(seeds), seed) for name in task.baseline_names()]
    baselines = [report.of_episodes(is_scored) for report in played]
    columns = {
        key: np.array([each.get(key, 0) for each in results]) for key in baselines[0].results.keys() - {"return"}
    }
    reports = [replace(baselines[0], policy=request["model"], results=columns)]
    if 0 < (is_whole := kinds[is_scored] != "truncated").sum() < len(results):
        name = f"{request['model']}, the {is_whole.sum()} not truncated"
        reports.append(replace(reports[0].of_episodes(is_whole), policy=name))
    return replace(outcome, baselines=baselines, reports=reports)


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
        if not (saved := read_json(folder / "settings.json")):
            raise InputError(f"{folder} exists and holds no play: choose another --out")
        if saved.setdefault("revision", 1) != revision and saved.get("env") == env_id:
            raise InputError(
                f"{folder} was played on revision {saved['revision']} of {short_name(env_id)}, "
                f"whose scores do not compare with those of revision {revision}: choose another --out"
            )
        for key in (key for key in saved | settings if saved.get(key) != settings.get(key)):
            raise InputError(f"{folder} was played with another value of {key}: choose another --out")
    write_whole(folder / "settings.json", json.dumps(settings, indent=2, sort_keys=True))
    return folder


async def _play_one(model: ChatModel, dealer: Dealer, seed: int, timeout_seconds: float) -> dict[str, Any]:
    session = deal_session(dealer, seed)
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


async def _play_all(dealer: Dealer, files: dict[int, Path], endpoint: Endpoint, request: dict[str, Any]) -> None:
    key, waiting, failures = endpoint.key, iter(files), 0

    async def work() -> None:
        nonlocal failures
        while failures < _FAILURES_IN_A_ROW and (seed := next(waiting, None)) is not None:
            record = await _play_one(model, dealer, seed, endpoint.timeout_seconds)
            failures, text = (failures + 1) * ("error" in record), json.dumps(record, indent=1)
            if len(key) >= _SHORTEST_SECRET:  # a server may echo it
                text = text.replace(json.dumps(key)[1:-1], "[key]")
            write_whole(files[seed], text)
            bar.advance(counter)

    settings: dict[str, Any] = {"max_retries": endpoint.retries, "timeout": endpoint.timeout_seconds}
    with progress_bar() as bar:
        counter = bar.add_task("episodes", total=len(files))
        async with openai.AsyncOpenAI(base_url=endpoint.base_url, api_key=key or "none", **settings) as client:
            model = ChatModel(client, **request)
            await asyncio.gather(*(work() for _ in range(endpoint.concurrency)))
