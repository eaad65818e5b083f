"""Write a new project, or a new tool in one."""

import json
import keyword
import re
import shutil
from pathlib import Path

from toolrig.tools.spec import RESERVED_NAMES, TOOL_NAME
from toolrig_cli.project.layout import Project, ProjectError
from toolrig_cli.project.library_copy import update_library
from toolrig_cli.project.logical_ids import function_id
from toolrig_cli.project.template import load_template

_GITIGNORE = "__pycache__/\n.aws-sam/\n.env\n.toolrig/\n.venv/\n"

_README = """\
# {name}

A toolrig project: each tool is a typed Python function in its own Lambda.

```sh
toolrig chat "What is 120 + 35?"      # the whole stack on this machine
toolrig dev                           # the same with a chat page, reloading as you edit
toolrig new-tool NAME                 # add a tool
toolrig deploy --model PROTOCOL:NAME  # to AWS; needs the SAM CLI and make
```

| path | holds |
|---|---|
| `functions/tools/` | The tools. Run `toolrig sync` after you add, change or delete one. |
| `functions/orchestrator/agents.py` | The named agents. |
| `template.yaml` | The stack. Add your own tables and queues outside its two marked regions. |
| `events/` | Samples for `toolrig invoke` and `sam local invoke`. |
| `layers/` | A copy of the toolrig library. Commit it; `toolrig sync --update-library` replaces it. |
"""

_TOOL = '''\
from toolrig import ToolError, tool


# repeatable=True if it is safe to run twice, approval=True to ask a person first.
# Other options: timeout, memory, secrets, environment, policies, examples.
@tool{options}
def {function}(text: str) -> str:
    """Repeat a text back. (Say here what {name} does: a model chooses a tool by this.)

    Args:
        text: The text to repeat.
    """
    if not text.strip():
        raise ToolError("The text is empty.")
    return text
'''


def create_project(directory: Path) -> Project:
    """A copy of the starter. The directory may exist, with only hidden files such as .git and .venv."""
    if directory.exists() and (not directory.is_dir() or any(directory.glob("[!.]*"))):
        raise ProjectError(f"{directory} exists and is not an empty directory. Choose another name.")
    starter, project = Project.starter(), Project(directory.resolve())
    project.root.mkdir(parents=True, exist_ok=True)
    for source in (*(starter.root / "functions").rglob("*"), *(starter.root / "events").rglob("*")):
        name = source.relative_to(starter.root)
        if source.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
            (project.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, project.root / name)
    update_library(project)
    settings = (starter.root / "samconfig.toml").read_text(encoding="utf-8")
    settings = re.sub(r"(?m)^stack_name = .*$", f'stack_name = "{_stack_name(project.root.name)}"', settings)
    (project.root / "samconfig.toml").write_text(settings, encoding="utf-8")
    (project.root / "README.md").write_text(_README.format(name=project.root.name), encoding="utf-8")
    with (project.root / ".gitignore").open("a", encoding="utf-8") as ignored:
        ignored.write(f"\n{_GITIGNORE}" if ignored.tell() else _GITIGNORE)
    shutil.copyfile(starter.template_path, project.template_path)
    return project


def create_tool(project: Project, name: str) -> Path:
    """A tool that runs as it is, and a sample event for it. Returns its tool.py."""
    if not TOOL_NAME.fullmatch(name):
        raise ProjectError("A tool's name is 1 to 64 ASCII letters, digits, _ or -, such as issue_refund.")
    if name in RESERVED_NAMES:
        raise ProjectError(f"{name} is a built-in tool. Choose another name.")
    folder = project.tools_dir / (name.lstrip("_") or "tool")
    for taken in (folder, folder.with_suffix(".py")):
        if taken.exists():
            raise ProjectError(f"{project.relative(taken)} already exists. Edit it, or choose another name.")
    if function := load_template(project.template_path)["Resources"].get(function_id(name)):
        place = function.get("Properties", {}).get("CodeUri", "template.yaml")
        raise ProjectError(f"There is already a tool named {name}, in {place}. Choose another name.")

    is_usable = name.isidentifier() and not keyword.iskeyword(name) and name not in ("str", "ToolError")
    options = "" if is_usable else f'(name="{name}")'
    folder.mkdir(parents=True)
    source = _TOOL.format(name=name, function=name if is_usable else "run", options=options)
    (folder / "tool.py").write_text(source, encoding="utf-8")
    event = project.root / "events" / f"{name}.json"
    if not event.exists():
        event.parent.mkdir(exist_ok=True)
        event.write_text(json.dumps({"arguments": {"text": "hello"}}, indent=2) + "\n", encoding="utf-8")
    return folder / "tool.py"


def _stack_name(directory_name: str) -> str:
    words = "-".join(re.findall("[a-z0-9]+", directory_name.lower()))[:40].rstrip("-")
    return words if words[:1].isalpha() else f"toolrig-{words}".rstrip("-")
