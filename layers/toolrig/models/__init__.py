"""One adapter per wire protocol, each a `toolrig.agent.model.Model`."""
