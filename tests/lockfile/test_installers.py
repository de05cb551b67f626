"""From whatever `lock` writes, pip and uv install the locked files and no others."""

import random
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.packages import MANYLINUX, wheel
from tests.support.project import INPUT, THIS_PYTHON

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the wheels are for Linux")

NAMES = "abcde"
VERSIONS = "1.0", "1.0+local", "2.0", "2.0.post1", "3.0rc1"
ABI = f"cp{THIS_PYTHON.replace('.', '')}"
# A host that is newer than the configured glibc prefers the last two.
TAGS = (
    "py3-none-any",
    f"{ABI}-{ABI}-win_amd64",
    f"cp38-abi3-{MANYLINUX}",
    f"{ABI}-{ABI}-{MANYLINUX}",
    f"{ABI}-{ABI}-manylinux_2_31_x86_64",
    f"{ABI}-{ABI}-linux_x86_64",
)
BOUNDS = "", "", "", "==1.0", "<2", ">=2", "!=2.0", ">=3.0rc1"
MARKERS = "", "", "", "; sys_platform == 'linux'", "; os_name == 'nt'", "; python_version >= '3.9'"


def random_requirement(rng, names):
    return rng.choice(names) + rng.choice(["", "", "[x]"]) + rng.choice(BOUNDS) + rng.choice(MARKERS)


def random_wheels(rng, name, version, tags, place):
    """Each installs a note of which file it is. The one for Windows has dependencies of its own."""
    others = NAMES.replace(name, "")
    requires = [random_requirement(rng, others) for _ in range(rng.randrange(2))]
    requires.append(f"{rng.choice(others)}; extra == 'x'")
    for tag in tags:
        own = [rng.choice(others)] if "win" in tag else requires
        files = {f"{name}.note": f"{place} {name}-{version}-{tag}.whl"}
        yield wheel(f"{name} {version}", *own, tag=tag, extras=["x"], files=files)


def lock_something(rng, project, index):
    """Lock a random input. Returns every file by its note."""
    files = []
    for name in NAMES:
        for version in VERSIONS:
            tags = {TAGS[0], *rng.sample(TAGS, 2)}
            files += random_wheels(rng, name, version, sorted(tags), "index")
    index.publish(files)
    index.hashes = rng.random() < 0.7
    index.html = rng.random() < 0.5
    # The index has a file of the same name, with other contents.
    (local,) = random_wheels(rng, rng.choice(NAMES), "2.0", TAGS[:1], "local")
    project.write(f"wheels/{local.filename}", local.data)

    platforms = ["linux-x86_64", "windows-x86_64"]
    project.configure(python=THIS_PYTHON, platforms=platforms, hashes=rng.choice(["targets", "all"]))
    for _ in range(50):
        lines = [random_requirement(rng, NAMES) for _ in range(3)]
        lines += [rng.choice(NAMES), rng.choice(["", "--find-links wheels", f"wheels/{local.filename}"])]
        project.write(INPUT, "\n".join(lines))
        if project.run("lock", code=None).code == 0:
            notes = {f"index {file.filename}": file for file in files}
            return notes | {f"local {local.filename}": local}
    pytest.fail("no input could be locked")


@pytest.mark.parametrize("seed", range(6))
def test_installers_take_the_locked_files(project, index, tmp_path, seed):
    files = lock_something(random.Random(seed), project, index)
    lock = project.lock(THIS_PYTHON)
    linux = lock.header.targets[0]
    locked = {name: {file.sha256 for file in pin.files} for name, pin in lock.pins_for(linux).items()}

    installers = {
        "pip": [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--no-cache-dir"],
        "uv": [find_uv_bin(), "pip", "install", "--no-config", "--no-cache", "--python", sys.executable],
    }
    for installer, command in installers.items():
        site = tmp_path / installer
        options = ["--require-hashes", "--index-url", index.url, "--target", site, "-r", project.lock_path(THIS_PYTHON)]
        subprocess.run([*command, *options], cwd=project.root, env=project.environment(), check=True)
        installed = {note.stem: files[note.read_text()].sha256 for note in site.glob("*.note")}
        assert installed.keys() == locked.keys(), installer
        assert all(installed[name] in locked[name] for name in locked), installer


@pytest.mark.parametrize("fragment", ["#sha256={}", "#egg=core"])
def test_a_url_has_the_fragment_that_its_parent_gives_it(project, index, fragment):
    core = index.publish(wheel("core 1.0"))
    url = f"{index.base}/files/{core.filename}"
    index.publish(wheel("app 1.0", f"core @ {url}{fragment.format(core.sha256)}"))
    project.configure(f"app\ncore @ {url}\n", python=THIS_PYTHON)
    project.run("lock")
    project.run("check", "--online")
    install = ["install", "--isolated", "--dry-run", "--no-cache-dir", "--require-hashes", "-i", index.url, "-r"]
    command = [sys.executable, "-m", "pip", *install, project.lock_path(THIS_PYTHON)]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert "Would install app-1.0 core-1.0" in done.stdout, done.stderr


def test_a_hash_that_a_parent_gives_a_url_must_be_the_files(project, index):
    url = f"{index.base}/files/{index.publish(wheel('core 1.0')).filename}"
    index.publish(wheel("app 1.0", f"core @ {url}#sha256={'0' * 64}"))
    project.configure(f"app\ncore @ {url}\n")
    assert project.codes("lock") == ["wrong-hash"]
