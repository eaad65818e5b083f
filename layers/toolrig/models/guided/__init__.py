"""Guided mode: tool calls from a model that is weak at them, by small questions under a JSON Schema."""

from toolrig.models.guided.model import GuidedModel

__all__ = ["GuidedModel"]
