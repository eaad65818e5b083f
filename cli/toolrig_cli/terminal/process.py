"""What every command needs of the process that it runs in."""

import io
import signal
import sys
import threading

# What the template gives the functions, so that any number they can write, the commands can read.
_MAX_DIGITS = 200_000


def prepare_process() -> None:
    if 0 < sys.get_int_max_str_digits() < _MAX_DIGITS:
        sys.set_int_max_str_digits(_MAX_DIGITS)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A terminal that is not UTF-8 shows \u6771.
    if threading.current_thread() is threading.main_thread():
        _unwind_on("SIGTERM")
        _unwind_on("SIGHUP")


def _unwind_on(name: str) -> None:
    """Exit through the `with` blocks, so that a stack that the command started is stopped in order."""
    number = getattr(signal, name, None)
    if number is not None and signal.getsignal(number) is signal.SIG_DFL:
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
