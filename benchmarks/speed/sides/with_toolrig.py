"""toolrig in one process, with no AWS."""

from typing import Any

from benchmarks.speed.sides.sample import INSTRUCTIONS, MODEL, MODEL_URL, TOOLS
from toolrig import Agent, tool

agent = Agent(
    model=f"chat:{MODEL}",
    base_url=MODEL_URL,
    instructions=INSTRUCTIONS,
    tools=[tool(function) for function in TOOLS],
)


def handler(event: Any, context: Any) -> Any:
    return {"response": agent.run(event["message"]).response}
