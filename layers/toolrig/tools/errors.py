"""What a tool raises, and what declaring one raises."""


class ToolError(Exception):
    """A failure whose message the model should read. Of any other exception it learns only the type."""


class DeclarationError(ValueError):
    """A tool is declared wrongly. The message names the place and what to change."""
