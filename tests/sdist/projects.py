"""Projects in a folder or a git repository, with a small backend that builds all three kinds of distribution."""

import json
import os
import subprocess

from tests.support.packages import wheel

BACKEND = """
import base64, hashlib, importlib, io, json, os, pathlib, random, tarfile, time, zipfile

FACTS = json.loads(pathlib.Path("facts.json").read_text())
STEM = FACTS["name"].replace("-", "_") + "-" + FACTS["version"]


def write_wheel(folder, members):
    members = {**members, f"{STEM}.dist-info/METADATA": FACTS["metadata"]}
    members[f"{STEM}.dist-info/WHEEL"] = f"Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: {FACTS['tag']}\\n"
    name, record = f"{STEM}-{FACTS['tag']}.whl", ""
    with zipfile.ZipFile(os.path.join(folder, name), "w") as archive:
        for path, content in members.items():
            content = content.encode() if isinstance(content, str) else content
            archive.writestr(path, content)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            record += f"{path},sha256={digest},{len(content)}\\n"
        archive.writestr(f"{STEM}.dist-info/RECORD", record + f"{STEM}.dist-info/RECORD,,\\n")
    return name


def build_wheel(folder, config_settings=None, metadata_directory=None):
    members = {path.relative_to("src").as_posix(): path.read_bytes() for path in pathlib.Path("src").rglob("*.*") if path.is_file()}
    return write_wheel(folder, {**members, FACTS["name"] + "_build.py": f"SEEN = {eval(FACTS['records'])!r}"})


def build_editable(folder, config_settings=None, metadata_directory=None):
    return write_wheel(folder, {FACTS["name"] + ".pth": os.path.abspath("src")})


def build_sdist(folder, config_settings=None):
    paths = [path for path in pathlib.Path().rglob("*") if path.is_file() and path.parts[0] != ".git"]
    random.shuffle(paths)
    with tarfile.open(os.path.join(folder, STEM + ".tar.gz"), "w:gz") as archive:
        for path in paths:
            archive.add(path, f"{STEM}/{path.as_posix()}")
        info = tarfile.TarInfo(f"{STEM}/PKG-INFO")
        info.size, info.mtime = len(FACTS["metadata"]), time.time()
        archive.addfile(info, io.BytesIO(FACTS["metadata"].encode()))
    return STEM + ".tar.gz"
"""


def backend_wheel():
    return wheel("maker 1.0", files={"maker.py": BACKEND})


def project_files(pin, *requires, extras=None, tools=(), records="None", tag="py3-none-any", more=""):
    """Its wheel has NAME.py with VERSION, and NAME_build.py whose SEEN is what `records` gave during the build."""
    name, version = pin.split()
    extras = extras or {}
    of_extras = [f'{line}; extra == "{extra}"' for extra, lines in extras.items() for line in lines]
    metadata = wheel(pin, *requires, *of_extras, extras=list(extras)).metadata
    facts = {"name": name, "version": version, "metadata": metadata, "records": records, "tag": tag}
    pyproject = f'[build-system]\nrequires = {json.dumps(["maker", *tools])}\nbuild-backend = "maker"\n\n'
    pyproject += f'[project]\nname = "{name}"\nversion = "{version}"\ndependencies = {json.dumps(requires)}\n'
    pyproject += "[project.optional-dependencies]\n" + "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in extras.items()
    )
    return {
        "pyproject.toml": pyproject + more,
        "facts.json": json.dumps(facts),
        f"src/{name}.py": f"VERSION = {version!r}\n",
    }


def write_files(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)


def git(repository, *arguments):
    settings = [
        "user.name=test",
        "user.email=test@example.invalid",
        "commit.gpgsign=false",
        "protocol.file.allow=always",
    ]
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *map(str, arguments)]
    return subprocess.run(command, cwd=repository, capture_output=True, text=True, check=True).stdout.strip()


def commit(repository, files, folder=""):
    """Write files to the branch main, and return the new commit."""
    write_files(repository / folder, files)
    git(repository, "init", "--quiet", "--initial-branch=main")
    git(repository, "add", "--all")
    git(repository, "commit", "--quiet", "--allow-empty", "--message=change")
    return git(repository, "rev-parse", "HEAD")


def in_venv(project, expression, venv=".venv"):
    python = project.root / venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    command = [python, "-I", "-c", f"from importlib import import_module as load; print({expression})"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
