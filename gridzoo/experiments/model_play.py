"""A language model's run over a task: concurrent, resumable, and reported as any other policy is."""

import asyncio
import hashlib
import json
import os
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from gridzoo.core.errors import InputError, needs_extra
from gridzoo.core.paths import user_path, write_whole
from gridzoo.core.progress import progress_bar
from gridzoo.experiments.config import input_files, with_absolute_paths
from gridzoo.experiments.evaluation import play
from gridzoo.experiments.report import Report
from gridzoo.llm.chat import EndpointError, converse
from gridzoo.llm.dealer import Dealer
from gridzoo.llm.session import deal_session, text_dealer
from gridzoo.registry import short_name

with needs_extra("llm"):
    import openai

FORMAT_VERSION = 1
DEFAULT_EPISODES = 30
_FAILURES_IN_A_ROW = 8  # after which the endpoint is taken to be down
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
    options = {"split": "test"} | with_absolute_paths(options)
    dealer = text_dealer(env_id, options)
    task, folder = dealer.task, _folder(env_id, options, endpoint, request, out)
    seeds = range(seed, seed + min(episodes or min(DEFAULT_EPISODES, task.test_episodes), task.most_episodes))
    files = {each: folder / "episodes" / f"{each}.json" for each in seeds}
    missing = {each: file for each, file in files.items() if "result" not in _read(file)}
    asyncio.run(_play_all(dealer, missing, endpoint, request))

    records = [_read(file) for file in files.values()]
    kinds = np.array([_kind(record) for record in records])
    names = task.baseline_names() if (kinds != "endpoint failures").any() else []
    baselines: list[Any] = [play(task, name, name, len(seeds), seed) for name in names]
    reports: list[Report] = []
    rows = {request["model"]: kinds != "endpoint failures"}
    if (kinds == "truncated").any():
        rows[f"{request['model']}, not truncated"] = rows[request["model"]] & (kinds != "truncated")
    for name, is_counted in rows.items():
        if results := [record["result"] for record, counts in zip(records, is_counted, strict=True) if counts]:
            like: Report = baselines[0]
            columns = {
                key: np.array([each.get(key, 0) for each in results]) for key in like.results.keys() - {"return"}
            }
            classes = {kind: is_in[is_counted] for kind, is_in in like.classes.items()}
            reports.append(replace(like, policy=name, results=columns, classes=classes, graded_as_reply=False))
    failure = next((record["error"] for record in reversed(records) if "error" in record), "")
    counted = Counter(kinds.tolist())
    return Outcome(folder, baselines, reports, {kind: counted[kind] for kind in _KINDS}, failure)


_KINDS = ("full marks", "lower marks", "unreadable", "truncated", "endpoint failures")


def _kind(record: dict[str, Any]) -> str:
    if "result" not in record:
        return "endpoint failures"
    result = record["result"]
    holds = {
        "truncated": record["truncated"],
        "unreadable": result.get("format") == 0,
        "full marks": result["score"] > 0.999,
    }
    return next((kind for kind, is_so in holds.items() if is_so), "lower marks")


def _folder(
    env_id: str, options: dict[str, Any], endpoint: Endpoint, request: dict[str, Any], out: Path | None
) -> Path:
    contents = [
        hashlib.sha256(file.read_bytes()).hexdigest() for files in input_files(options).values() for file in files
    ]
    settings = {
        "format": FORMAT_VERSION,
        "env": env_id,
        "options": options,
        "files": contents,
        "base_url": endpoint.base_url,
        **request,
    }
    text = json.dumps(settings, indent=2, sort_keys=True, default=str)
    name = re.sub(
        r"[^\w.-]", "_", f"{short_name(env_id)}-{request['model']:.80}-{hashlib.sha256(text.encode()).hexdigest():.8}"
    )
    folder = user_path(out or Path("plays", name))
    if folder.exists() and any(folder.iterdir()):
        saved = _read(folder / "settings.json")
        if not saved:
            raise InputError(f"{folder} exists and holds no play: choose another --out")
        for key in (key for key in saved.keys() | settings.keys() if saved.get(key) != json.loads(text).get(key)):
            raise InputError(f"{folder} was played with another value of {key}: choose another --out")
    write_whole(folder / "settings.json", text)
    return folder


def _read(file: Path) -> dict[str, Any]:
    try:
        return json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}


async def _play_all(dealer: Dealer, files: dict[int, Path], endpoint: Endpoint, request: dict[str, Any]) -> None:
    key, waiting, failures = endpoint.key, iter(files), 0

    async def work(client: Any) -> None:
        nonlocal failures
        for seed in waiting:
            if failures >= _FAILURES_IN_A_ROW:
                return
            session = deal_session(dealer, seed)
            record: dict[str, Any] = {"seed": seed}
            try:
                messages, is_truncated = await converse(
                    client, session, [{"role": "user", "content": session.prompt}], **request
                )
                record |= {
                    "reason": session.grade().reason,
                    "result": session.result,
                    "truncated": is_truncated,
                    "messages": messages,
                }
                failures = 0
            except EndpointError as error:
                record["error"], failures = str(error), failures + 1
            text = json.dumps(record, indent=1)
            write_whole(
                files[seed], text.replace(json.dumps(key)[1:-1], "[key]") if len(key) >= 8 else text
            )  # a server may echo it
            bar.advance(counter)

    with progress_bar() as bar:
        counter = bar.add_task("episodes", total=len(files))
        settings = {"max_retries": endpoint.retries, "timeout": endpoint.timeout_seconds}
        async with openai.AsyncOpenAI(base_url=endpoint.base_url, api_key=key or "none", **settings) as client:  # type: ignore[arg-type]
            await asyncio.gather(*(work(client) for _ in range(endpoint.concurrency)))
