# mypy: disable-error-code="import-not-found"
"""Strands Agents. Calling an agent makes a new event loop, so a shared client needs `invoke_async` on one loop."""

import asyncio
from typing import Any

from openai import AsyncOpenAI
from strands import Agent, tool
from strands.models.openai import OpenAIModel

from benchmarks.speed.sides.sample import INSTRUCTIONS, KEY, MODEL, MODEL_URL, TOOLS, as_coroutine

loop = asyncio.new_event_loop()
agent = Agent(
    model=OpenAIModel(client=AsyncOpenAI(base_url=MODEL_URL, api_key=KEY), model_id=MODEL, stream=False),
    system_prompt=INSTRUCTIONS,
    tools=[tool(as_coroutine(function)) for function in TOOLS],
    callback_handler=None,
)


def handler(event: Any, context: Any) -> Any:
    agent.messages.clear()
    return {"response": str(loop.run_until_complete(agent.invoke_async(event["message"]))).strip()}
