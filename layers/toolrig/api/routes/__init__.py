"""One file per group of routes. Each has a `router`, which `create_app` includes."""
