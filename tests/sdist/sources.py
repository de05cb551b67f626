"""Source archives with a backend of their own, which runs a line of the test's choice."""

import base64
import json

from tests.support.packages import sdist, wheel
from tests.support.project import THIS_PYTHON

BACKEND = """
import base64, os, pathlib, sys

def get_requires_for_build_wheel(config_settings=None):
    return {asks_for!r}

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    {runs}
    info = pathlib.Path(folder, {info!r})
    info.mkdir()
    (info / "METADATA").write_text({metadata!r})
    return info.name

def build_wheel(folder, config_settings=None, metadata_directory=None):
    {runs}
    pathlib.Path(folder, {filename!r}).write_bytes(base64.b64decode({data!r}))
    return {filename!r}
"""


def source(
    pin,
    *requires,
    tools=(),
    asks_for=(),
    runs="pass",
    files=None,
    requires_python=None,
    tag="py3-none-any",
    built_files=None,
    **listing,
):
    """A source archive whose PKG-INFO has no dependencies, and whose backend reports `requires`."""
    built = wheel(pin, *requires, requires_python=requires_python, tag=tag, files=built_files)
    backend = BACKEND.format(
        asks_for=list(asks_for),
        runs=runs,
        info=built.filename.replace(f"-{tag}.whl", ".dist-info"),
        metadata=built.metadata,
        filename=built.filename,
        data=base64.b64encode(built.data),
    )
    table = f'[build-system]\nrequires = {json.dumps(list(tools))}\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    return sdist(pin, files={"pyproject.toml": table, "backend.py": backend, **(files or {})}, **listing)


def tool(pin, *requires, **listing):
    """A wheel with one module, whose VERSION is the wheel's."""
    name, version = pin.split()
    return wheel(pin, *requires, files={f"{name.replace('-', '_')}.py": f"VERSION = {version!r}"}, **listing)


def needs(**versions):
    """A line for `runs` that fails unless the build has these versions of these tools."""
    return "; ".join(f"import {name}; assert {name}.VERSION == {version!r}" for name, version in versions.items())


def configure(project, requirements="app\n", **keys):
    """Configure a project for the running Python, in which `app` may be built."""
    project.configure(requirements, **{"python": THIS_PYTHON, "allow_sdist": ["app"], **keys})
