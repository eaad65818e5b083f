"""Cold starts, CPU and memory, beside four other frameworks. docs/performance.md gives the method."""
