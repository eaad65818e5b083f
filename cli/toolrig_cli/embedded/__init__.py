"""A small open model, served on loopback over the OpenAI protocol, for a first run with no key."""

from toolrig_cli.embedded.download import ensure_downloaded
from toolrig_cli.embedded.process import EmbeddedServer, in_process_model

__all__ = ["EmbeddedServer", "ensure_downloaded", "in_process_model"]
