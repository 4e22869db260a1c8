"""Every task for `verifiers`. It runs in this process, gives the model no shell, and uploads nothing."""

import asyncio
import os
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from gridzoo.core.errors import InputError, needs_extra
from gridzoo.llm.session import Session
from gridzoo.llm.sessions.starting import DEFAULT_ENV, make_session, start_session, text_sampler
from gridzoo.registry import full_id, short_name

with needs_extra("verifiers"):
    import verifiers.v1 as vf
    from openai import AsyncOpenAI
    from verifiers.v1.configs.client import DEFAULT_PRIME_INFERENCE_URL, resolve_api_key, resolve_headers
    from verifiers.v1.runtimes import ProgramResult, SubprocessConfig

    from gridzoo.llm.client.chat import ChatModel, EndpointError

os.environ.setdefault("PRIME_RUNS_MODE", "disabled")  # or else vf-eval uploads every run

_RETRIES = 10  # about a minute in all, over which rate limits are counted. verifiers itself retries no call


class GridData(vf.TaskData):
    """No answer is here, since this is written to the traces."""

    env: str
    seed: int
    options: dict[str, Any]

    def session(self) -> Session:
        return make_session(self.env, self.seed, **self.options)


class GridTask(vf.Task[GridData]):
    @vf.reward(weight=1.0)
    async def grade(self, trace: vf.Trace) -> float:
        """The trace is played again, so that the score rests on what the model said and on nothing else."""
        said = trace.assistant_messages  # as sampled: a branch holds them as they were mended and sent back
        verdict = await asyncio.to_thread(self._replayed, said)
        trace.record_metrics(verdict.parts)
        trace.info["reason"] = verdict.reason
        return verdict.score

    def _replayed(self, said: list[Any]) -> Any:
        session = self.data.session()
        for message in said:
            calls = [{"id": call.id, "function": call.model_dump()} for call in message.tool_calls or ()]
            if not session.done:
                session.answer({"content": message.content, "tool_calls": calls})
        return session.grade()

    async def validate(self, runtime: Any) -> bool:
        session = self.data.session()
        while not session.done:
            session.act(session.reference_action())
        return session.grade().score >= 0.95


class GridConfig(vf.TasksetConfig):
    env: str = DEFAULT_ENV
    """An id, or a short name. A task of several turns uses tools."""
    split: str = "test"
    difficulty: str = "medium"
    options: dict[str, Any] = Field(default={})
    """Any others of the environment, such as case or scenario."""
    episodes: int | None = None
    """By default, as many as an evaluation plays."""
    seed: int = 0


class GridTaskset(vf.Taskset[GridTask, GridConfig]):
    def load(self) -> Iterator[GridTask]:
        config = self.config
        env_id = full_id(config.env)
        options = {"split": config.split, "difficulty": config.difficulty} | config.options
        sampler = text_sampler(env_id, options)
        count = min(config.episodes or sampler.task.test_episodes, sampler.task.most_episodes)
        for seed in range(config.seed, config.seed + count):
            about = {"name": f"{short_name(env_id)}#{seed}", "env": env_id, "seed": seed, "options": options}
            yield GridTask(GridData(prompt=start_session(sampler, seed).prompt, **about), config.task)


def check_endpoint_was_chosen(config: Any) -> None:
    """With no URL, verifiers sends the prompts and the key to its hosted service, whoever's key that is."""
    has_its_key = config.api_key_var == "PRIME_API_KEY" and resolve_api_key(config) != "EMPTY"
    if config.base_url == DEFAULT_PRIME_INFERENCE_URL and not has_its_key:
        raise InputError("no endpoint was chosen: give --client.base-url, or PRIME_API_KEY for verifiers' hosted one")


class GridHarness(vf.Harness[vf.HarnessConfig]):
    """A chat loop whose only tools are the task's own."""

    APPENDS_SYSTEM_PROMPT = True
    EXECUTES_CODE = NEEDS_CONTAINER = False

    async def launch(
        self, ctx: Any, trace: Any, runtime: Any, endpoint: str, secret: str, mcp_urls: dict[str, str], data: Any
    ) -> ProgramResult:
        check_endpoint_was_chosen(ctx.client)
        session = await asyncio.to_thread(data.session)
        opening = [
            {"role": role, "content": text}
            for role, text in (("system", data.system_prompt), ("user", data.prompt))
            if text
        ]
        async with AsyncOpenAI(base_url=endpoint, api_key=secret, max_retries=_RETRIES, timeout=None) as client:
            untraced = client.with_options(
                base_url=ctx.client.base_url,
                api_key=resolve_api_key(ctx.client),
                default_headers=resolve_headers(ctx.client),
            )
            try:
                await ChatModel(client, untraced, model=ctx.model).converse(session, opening)
            except EndpointError as error:  # verifiers also ends a rollout at one of its limits in this way
                return ProgramResult(1, "", str(error))
        return ProgramResult(0, "", "")


class GridEnvConfig(vf.EnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig(runtime=SubprocessConfig())


class GridEnv(vf.Env[GridEnvConfig]):
    async def run(self, task: Any, agents: Any) -> None:
        await agents.agent.run(task)
