import json

import pytest

from tests.support.project import THIS_PYTHON


class WheelTests:
    """Runs `wheel test` in a project, and keeps what the last run reported."""

    def __init__(self, project):
        self.project = project

    def configure(self, requirements=None, tables="", project_keys=None, **keys):
        """`keys` and `tables` go under [tool.updater.wheel], and `project_keys` under [tool.updater]."""
        lines = "".join(f"{key.replace('_', '-')} = {json.dumps(value)}\n" for key, value in keys.items())
        tables = f"[tool.updater.wheel]\n{lines}{tables}"
        self.project.configure(requirements, **{"python": THIS_PYTHON, **(project_keys or {})}, tables=tables)

    def put(self, package):
        return self.project.write(f"dist/{package.filename}", package.data)

    def test(self, package, *arguments, code=0, env=None):
        """Return the steps by name, such as "imports", "[gpu] imports" or "lowest imports"."""
        arguments = "wheel", "test", self.put(package), *arguments, "--format", "json"
        self.result = self.project.run(*arguments, code=code, env=env).json
        self.findings = self.result["findings"]
        self.codes = [finding["code"] for finding in self.findings]
        self.messages = "\n".join(f"{finding['message']}\n{finding['fix']}" for finding in self.findings)
        return {_full_name(step): step for step in self.result.get("steps", ())}

    def read(self, package, *arguments, code=0):
        """Run only the steps on the file, and leave out the warnings that no code was run."""
        steps = self.test(package, *arguments, "--skip", "lock", "--skip", "platform-tag", code=code)
        self.codes = [code for code in self.codes if code not in ("little-tested", "nothing-tested")]
        return steps


def _full_name(step):
    words = [f"[{step['extra']}]"] if step["extra"] else []
    if step["bazel_layout"]:
        words.append("bazel-layout")
    if step["lowest"]:
        words.append("lowest")
    return " ".join([*words, step["name"]])


@pytest.fixture
def wheels(project):
    tests = WheelTests(project)
    tests.configure()
    return tests
