"""Joins ES modules into one script, since every file that a browser fetches is a Lambda invocation.

It reads the forms that the page uses: `import { a, b } from "./x.js"`, `export` before a `function`, `class`
or `const`, and one `export { a as b }` list. Each module keeps a scope of its own.
"""

import re
from pathlib import Path

_IMPORT = re.compile(r'^import (\{[\w\s,]+\}) from "(\.[^"]+)";$', re.MULTILINE)
_EXPORTED_DECLARATION = re.compile(r"^export ((?:async function|function|class|const) (\w+))", re.MULTILINE)
_EXPORT_LIST = re.compile(r"\bexport ?\{([^}]*)\};")
_SOURCE_MAP = re.compile(r"^//# sourceMappingURL=.*$", re.MULTILINE)


def join_modules(entry: Path) -> str:
    variables: dict[Path, str] = {}
    parts: list[str] = []

    def include(path: Path) -> str:
        if path not in variables:
            source = _IMPORT.sub(
                lambda found: f"const {found[1]} = {include((path.parent / found[2]).resolve())};",
                path.read_text(encoding="utf-8"),
            )
            variables[path] = f"module{len(variables)}"
            parts.append(f"// {path.name}\nconst {variables[path]} = (() => {{\n{_as_body(source)}\n}})();\n")
        return variables[path]

    include(entry.resolve())
    return "\n".join(parts)


def _as_body(source: str) -> str:
    """A module's text as the body of a function that returns its exports."""
    exports = [name for _, name in _EXPORTED_DECLARATION.findall(source)]
    for listed in _EXPORT_LIST.findall(source):
        exports.append(re.sub(r"([\w$]+) as (\w+)", r"\2: \1", listed))
    body = _SOURCE_MAP.sub("", _EXPORT_LIST.sub("", _EXPORTED_DECLARATION.sub(r"\1", source)))
    return f"{body}\nreturn {{ {', '.join(exports)} }};"
