"""The names that a tool and a setting have in the template."""

import hashlib
import re

_SNAKE_CASE = re.compile(r"[a-z][a-z0-9]*(_[a-z][a-z0-9]*)*")
_OWN_FUNCTIONS = ("api", "orchestrator", "registrar")


def function_id(tool_name: str) -> str:
    """`is_prime` is `IsPrimeFunction`. It depends on the name alone: a new id replaces a function."""
    stem = "".join(word.capitalize() for word in re.findall("[A-Za-z0-9]+", tool_name))
    if not _SNAKE_CASE.fullmatch(tool_name) or tool_name in _OWN_FUNCTIONS:
        # `is-prime` and `Is_Prime` have the same stem.
        stem = f"Tool{stem}{hashlib.sha256(tool_name.encode()).hexdigest()[:6]}"
    return f"{stem}Function"


def setting_id(variable: str) -> str:
    """`ORDERS_TABLE` is `OrdersTable`."""
    return "".join(word.capitalize() for word in variable.split("_"))
