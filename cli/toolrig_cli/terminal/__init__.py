"""What the commands show and ask: safe text, runs as they happen, prompts and failures."""
