"""`toolrig doctor`: what is misconfigured, and what to do about it."""
