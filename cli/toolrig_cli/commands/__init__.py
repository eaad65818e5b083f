"""One module per command, each with a click `command`. Heavy imports stay inside functions, for `--help`."""
