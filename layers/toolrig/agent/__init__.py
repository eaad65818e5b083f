"""The agent loop and its ports. Knows no AWS and no HTTP."""
