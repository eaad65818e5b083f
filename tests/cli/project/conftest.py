import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from toolrig_cli.main import main
from toolrig_cli.project import Project, load_template


@dataclass
class Workspace:
    root: Path

    @property
    def template(self):
        return load_template(self.root / "template.yaml")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text, encoding="utf-8", newline="")

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def add_tool(self, path, name, options="", before=""):
        self.write(
            f"functions/tools/{path}",
            f"{before}from toolrig import tool\n\n@tool(name={name!r}, {options})\n"
            'def run(count: int) -> int:\n    """Count."""\n    return count\n',
        )

    def toolrig(self, *arguments, status=0):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        assert "Traceback" not in result.output
        return result.output


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The starter's template with no tools, as the current directory."""
    root = tmp_path / "my project"
    (root / "functions" / "orchestrator").mkdir(parents=True)
    for name in ("template.yaml", "samconfig.toml"):
        shutil.copyfile(Project.starter().root / name, root / name)
    monkeypatch.chdir(root)
    return Workspace(root)
