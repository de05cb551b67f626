"""uv and pip-tools as subprocesses: requirements, preferred pins and an index URL in, versions out."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from updater.model.errors import EnvironmentFailure
from updater.system import process
from updater.system.interpreters import uv_binary

TIMEOUT = 1800
_NO_SOLUTION = re.compile("No solution found|ResolutionImpossible|DistributionNotFound|No matching distribution")


def run_engine(
    engine: str, url: str, requirements: Iterable[str], preferred: Mapping[str, Version], scratch: Path
) -> dict[str, Version] | None:
    """None where there is no solution. The engine sees no credential, proxy or setting of the user's."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "wanted.in").write_text("".join(f"{each}\n" for each in sorted(set(requirements))))
    # Both engines keep the pins that they find in their output file.
    (folder / "pins.txt").write_text("".join(f"{name}=={version}\n" for name, version in sorted(preferred.items())))
    environment = process.clean_environment() | {"HOME": str(folder), "NO_PROXY": "*", "TMPDIR": str(folder)}
    shared = ["wanted.in", "-o", "pins.txt", "--no-config", "--no-header", "--no-annotate", "--index-url", url]
    if engine == "uv":
        command = [uv_binary(), "pip", "compile", *shared, "--prerelease=allow", "--python", sys.executable, "--quiet"]
        # Answering may take a source build or a large download.
        environment |= {"UV_CACHE_DIR": str(scratch / "uv"), "UV_HTTP_TIMEOUT": str(TIMEOUT)}
    else:
        command = [sys.executable, "-m", "piptools", "compile", *shared, "--pre", "--allow-unsafe", "--strip-extras"]
        command += ["--quiet", "--cache-dir", str(folder), "--max-rounds", str(10 + len(preferred))]
        environment |= {
            "PYTHONPATH": process.own_import_path(),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_CACHE_DIR": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_TIMEOUT": str(TIMEOUT),
        }
    outcome = process.run(command, env=environment, cwd=folder, timeout=TIMEOUT)
    if outcome.code == 0:
        pins = re.findall(r"(?m)^([\w.-]+)===?(\S+)", (folder / "pins.txt").read_text())
        return {canonicalize_name(name): Version(version) for name, version in pins}
    if _NO_SOLUTION.search(outcome.stderr):
        return None
    reason = f"found no answer in {TIMEOUT} s" if outcome.timed_out else f"failed:\n{outcome.tail()}"
    raise EnvironmentFailure(f"{engine} {reason}", fix="try the other engine, with --engine")
