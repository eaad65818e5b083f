"""Scores a model on requests whose right calls are known."""
