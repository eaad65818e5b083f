# mypy: disable-error-code="import-not-found"
"""Pydantic AI, in its slim distribution."""

from typing import Any

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.speed.sides.sample import INSTRUCTIONS, KEY, MODEL, MODEL_URL, TOOLS, as_coroutine

agent = Agent(
    OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=MODEL_URL, api_key=KEY)),
    instructions=INSTRUCTIONS,
    tools=[as_coroutine(function) for function in TOOLS],
)


def handler(event: Any, context: Any) -> Any:
    return {"response": agent.run_sync(event["message"]).output}
