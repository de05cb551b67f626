"""Reads the .pth files of wheels as Python starts. Python itself does that only in its own site-packages.

Each wheel that needs it has a copy in a folder beside its site-packages, and the first copy on sys.path serves all.
"""

import importlib.machinery
import importlib.util
import site
import sys
from pathlib import Path


def _start() -> None:
    entries = list(dict.fromkeys(sys.path))
    hooks = [entry for entry in entries if Path(entry).name == "updater_startup"]
    for hook in hooks:
        site_packages = Path(hook).with_name("site-packages")
        for file in sorted(site_packages.glob("[!.]*.pth")):
            # This kind would hide the parts that other wheels add to a namespace package.
            if not file.name.endswith("-nspkg.pth"):
                site.addpackage(str(site_packages), file.name, None)

    # This module takes the place of any other sitecustomize, so it runs that one too.
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", [entry for entry in entries if entry not in hooks])
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_start()
