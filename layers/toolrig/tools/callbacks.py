"""Calls a tool's `approval` and `render` functions with what their parameters ask for."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

from toolrig.tools.context import ToolContext
from toolrig.tools.errors import DeclarationError
from toolrig.tools.parameters import is_context


class Callback:
    """A parameter gets the tool's argument of that name; `context`, the context; one other, all arguments."""

    def __init__(
        self, option: str, function: Callable[..., Any], names: Collection[str], *, leading: int
    ) -> None:
        """The first `leading` parameters, after any `self`, are filled by position."""
        try:
            signature = list(inspect.signature(function).parameters.values())
        except ValueError:  # A built-in, such as `str`.
            signature = []
        self._function = function
        self._names = names
        self._is_method = bool(signature) and signature[0].name == "self"
        self._asked = signature[self._is_method + leading :]
        # A default may carry a constant, but a rule that takes nothing else would never see the call.
        is_only_one = len(signature) - self._is_method == 1
        others = [
            each.name
            for each in self._asked
            if each.name not in names
            and not _wants_context(each)
            and (each.default is each.empty or is_only_one)
            and each.kind is not each.VAR_KEYWORD
        ]
        by_name = any(each.name in names or each.kind is each.VAR_KEYWORD for each in self._asked)
        if len(others) > 1 or (others and (by_name or _is_misspelt(others[0], names))):
            raise DeclarationError(
                f"its `{option}` function takes `{others[-1]}`, which is not one of the tool's parameters "
                f"({', '.join(names)})."
            )
        self._whole = others[0] if others else None

    def __call__(self, owner: Callable[[], Any], arguments: Any, context: ToolContext, *leading: Any) -> Any:
        positional = [owner(), *leading] if self._is_method else list(leading)
        named: dict[str, Any] = {}
        for each in self._asked:
            if each.kind is each.VAR_KEYWORD:
                named |= {name: _argument(arguments, name) for name in self._names}
            elif each.name == self._whole:
                named[each.name] = arguments
            elif each.name in self._names:
                named[each.name] = _argument(arguments, each.name)
            elif _wants_context(each):
                named[each.name] = context
            if each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL) and each.name in named:
                positional.append(named.pop(each.name))
        return self._function(*positional, **named)


def _is_misspelt(name: str, names: Collection[str]) -> bool:
    """Given all the arguments, `lambda curency: curency == "EUR"` would never ask for approval."""
    if name in ("args", "arguments") or len(name) < 3:
        return False
    from difflib import get_close_matches

    return any(name in known.split("_") for known in names) or bool(
        get_close_matches(name, names, cutoff=0.75)
    )


def _wants_context(parameter: inspect.Parameter) -> bool:
    hint = parameter.annotation
    return parameter.name in ("context", "ctx") or hint == "ToolContext" or is_context(hint)


def _argument(arguments: Any, name: str) -> Any:
    return dict.get(arguments, name) if isinstance(arguments, dict) else getattr(arguments, name)
