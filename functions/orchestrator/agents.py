"""This project's agents. A variable's name is the agent's name, as in {"message": "...", "agent": "calculator"}."""

from toolrig import Agent

default = Agent(
    description="Has every tool.",
    instructions=(
        "You are a helpful assistant. When a tool fits the request, call it rather than guess. "
        "Answer in the user's language."
    ),
    tools=["*"],
)

calculator = Agent(
    description="Adds, multiplies and tests for primes, exactly.",
    instructions="You are a calculator. Use the tools for all arithmetic, and answer in the user's language.",
    tools=["*_numbers", "is_prime", "ask_user"],
)
