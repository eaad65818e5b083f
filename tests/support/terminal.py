"""The `toolrig` command as a real process: in a pipe, or on a terminal whose screen can be read."""

import os
import subprocess
import sys
import time

import pexpect
import pyte

_COMMAND = [sys.executable, "-m", "toolrig_cli"]
_PATIENCE_SECONDS = 90


def toolrig(*arguments, stdin="", env=None, cwd=None):
    """`stdin` is text or bytes. The output is decoded as UTF-8."""
    done = subprocess.run(
        [*_COMMAND, *map(str, arguments)],
        input=stdin if isinstance(stdin, bytes) else stdin.encode(),
        capture_output=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=_PATIENCE_SECONDS,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


class Terminal:
    def __init__(self, *arguments, env=None, rows=50, columns=100):
        self.written = b""
        """All that the command sent, escape codes included."""
        self._screen = pyte.Screen(columns, rows)
        self._screen.write_process_input = self.press
        self._stream = pyte.ByteStream(self._screen)
        self._child = pexpect.spawn(
            _COMMAND[0],
            [*_COMMAND[1:], *map(str, arguments)],
            env={**os.environ, "TERM": "xterm", "COLUMNS": str(columns), "LINES": str(rows), **(env or {})},
            dimensions=(rows, columns),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._child.close(force=True)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def press(self, keys):
        self._child.send(keys)

    def answer(self, prompt, keys):
        """Waits until the last line is `prompt`, then types."""
        self._wait(lambda: self.text.rpartition("\n")[2] == prompt, f"the prompt {prompt!r}")
        self.press(keys)

    def wait_for(self, text):
        self._wait(lambda: text in self.text, repr(text))

    def exit_code(self):
        self._wait(lambda: self._child.eof(), "the end")
        return self._child.wait()

    def _wait(self, is_there, what):
        until = time.monotonic() + _PATIENCE_SECONDS
        while not is_there():
            assert time.monotonic() < until and not self._child.eof(), f"Did not see {what}:\n{self.text}"
            try:
                data = self._child.read_nonblocking(65536, timeout=0.1)
            except (pexpect.TIMEOUT, pexpect.EOF):
                continue
            self.written += data
            self._stream.feed(data)
