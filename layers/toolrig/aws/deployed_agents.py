"""The project's named agents, and the model of each."""

from functools import cache
from types import ModuleType

from toolrig.agent.definition import DEFAULT_AGENT, AgentDefinition
from toolrig.agent.model import Model, ModelError
from toolrig.aws import settings
from toolrig.models.choose import build_model


def agents_in(module: ModuleType) -> dict[str, AgentDefinition]:
    """Each Agent at the top of the module, under its variable's name."""
    agents = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, AgentDefinition) and not name.startswith("_")
    }
    for name, agent in agents.items():
        if len(agent.patterns) != len(agent.tools):
            raise TypeError(
                f"The agent {name!r} in {module.__name__}.py holds a tool itself. The orchestrator runs no tool's "
                'code, so a deployed agent names its tools: tools=["get_weather", "*_numbers"].'
            )
    return {DEFAULT_AGENT: AgentDefinition(description="Has every tool."), **agents}


@cache
def model_for(agent: AgentDefinition) -> Model:
    if agent.model is not None:
        return build_model(agent.model, base_url=agent.base_url, secrets=_read_secret)
    if spec := settings.text("TOOLRIG_MODEL"):
        return build_model(
            spec, base_url=agent.base_url or settings.text("TOOLRIG_BASE_URL"), secrets=_read_secret
        )
    raise ModelError("model_not_configured", "No model is set. Give the stack's Model parameter, or --model.")


def _read_secret(name: str) -> str | None:
    from toolrig.aws.secrets import read_secret  # Bedrock needs no key.

    return read_secret(name)
