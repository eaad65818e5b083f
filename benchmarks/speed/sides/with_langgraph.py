# mypy: disable-error-code="import-not-found"
"""LangGraph, through LangChain's `create_agent`, with no checkpointer."""

from typing import Any

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from benchmarks.speed.sides.sample import INSTRUCTIONS, KEY, MODEL, MODEL_URL, TOOLS

agent = create_agent(
    ChatOpenAI(model=MODEL, base_url=MODEL_URL, api_key=KEY), tools=TOOLS, system_prompt=INSTRUCTIONS
)


def handler(event: Any, context: Any) -> Any:
    state = agent.invoke({"messages": [{"role": "user", "content": event["message"]}]})
    return {"response": state["messages"][-1].content}
