import json

import pytest

from tests.support.project import THIS_PYTHON


class Bench:
    def __init__(self, project):
        self.project = project

    def configure(self, requirements=None, tables="", project_keys=None, **keys):
        lines = "".join(f"{key.replace('_', '-')} = {json.dumps(value)}\n" for key, value in keys.items())
        tables = f"[tool.updater.wheel]\n{lines}{tables}"
        self.project.configure(requirements, **{"python": THIS_PYTHON, **(project_keys or {})}, tables=tables)

    def put(self, package):
        return self.project.write(f"dist/{package.filename}", package.data)

    def test(self, package, *arguments, code=0, env=None):
        """Leaves the findings in `findings`, and returns the steps by name, as "imports" or "[gpu] imports"."""
        result = self.project.run(
            "wheel", "test", self.put(package), *arguments, "--format", "json", code=code, env=env
        ).json
        self.findings = result["findings"]
        self.codes = [finding["code"] for finding in self.findings]
        self.messages = "\n".join(f"{finding['message']}\n{finding['fix']}" for finding in self.findings)
        self.result = result
        return {
            f"[{step['extra']}] " * bool(step["extra"]) + "apart " * step["bazel_layout"] + step["name"]: step
            for step in result.get("steps", ())
        }


@pytest.fixture
def bench(project):
    bench = Bench(project)
    bench.configure()
    return bench
