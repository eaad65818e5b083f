"""Makes a handler's start-up quicker."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def starting_up() -> Iterator[None]:
    """Importing makes many objects and little garbage, so the collector rests, and skips those objects later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
