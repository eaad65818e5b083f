# mypy: disable-error-code="import-not-found"
"""The OpenAI Agents SDK, with its tracing off."""

from typing import Any

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

from benchmarks.speed.sides.sample import INSTRUCTIONS, KEY, MODEL, MODEL_URL, TOOLS, as_coroutine

set_tracing_disabled(True)
agent = Agent(
    name="assistant",
    instructions=INSTRUCTIONS,
    model=OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=MODEL_URL, api_key=KEY)),
    tools=[function_tool(as_coroutine(function)) for function in TOOLS],
)


def handler(event: Any, context: Any) -> Any:
    return {"response": Runner.run_sync(agent, event["message"]).final_output}
