"""Declare, describe, validate and run a tool. Knows no model and no agent."""
