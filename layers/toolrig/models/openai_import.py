"""Imports `openai` without the hundreds of typed models that plain JSON never uses.

They are most of its import time. The packages that list them are put off until a name is looked up in one, so
other code in the process still finds everything.
"""

import sys
import threading
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

_PUT_OFF = ("types", "types.shared", "types.shared_params", "types.responses")
_loading = threading.RLock()


def import_openai() -> ModuleType:
    with _loading:
        root = None if "openai" in sys.modules else find_spec("openai")
        for name in (f"openai.{name}" for name in _PUT_OFF) if root else ():
            parent_name, _, attribute = name.rpartition(".")
            parent = sys.modules.get(parent_name)
            above = parent.__spec__ if parent else root
            if above and (spec := PathFinder.find_spec(name, above.submodule_search_locations)):
                sys.modules[name] = package = _put_off(module_from_spec(spec))
                if parent:
                    setattr(parent, attribute, package)
        return import_module("openai")


def _put_off(package: ModuleType) -> ModuleType:
    started = False

    def load() -> dict[str, Any]:
        nonlocal started
        with _loading:
            if not started and package.__spec__ and package.__spec__.loader:
                started = True
                package.__spec__.loader.exec_module(package)
        return vars(package)

    def find(name: str) -> Any:
        if name not in load():
            raise AttributeError(f"module {package.__name__!r} has no attribute {name!r}")
        return vars(package)[name]

    vars(package).update(__getattr__=find, __dir__=lambda: list(load()))
    return package
