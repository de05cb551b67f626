"""Unpacking a wheel as an installer would, with no interpreter."""

load(":build_file.bzl", "write")

# The folder for each part of a wheel's NAME.data.
_SCHEMES = {
    "data": "data",
    "headers": "include",
    "platlib": "site-packages",
    "purelib": "site-packages",
    "scripts": "bin",
}

_SHEBANG = "#!/usr/bin/env python3\n"

# A script in a venv starts the Python beside it. To Python, the shell's command is only a string.
_VENV_SHEBANG = """#!/bin/sh
'''exec' "$(dirname "$0")/python3" "$0" "$@"
' '''
"""
_CONSOLE_SCRIPT = """\
import sys

from {module} import {name}

if __name__ == "__main__":
    sys.exit({function}())
"""

# A larger file in bin/ is a program, and is not read to look for a shebang.
_LARGEST_SCRIPT = 1000000

def unpack_wheel(ctx, filename, settings):
    """Unpacks a wheel in the root of a repository.

    Args:
      ctx: the context of a repository rule.
      filename: the wheel's file name.
      settings: the package's table in PACKAGE_SETTINGS.

    Returns:
      The arguments of `wheel_targets` that describe what was unpacked.
    """
    dist_info, data_folder = _extract(ctx, filename)
    _make_readable(ctx)
    sizes = _update_record(ctx, "site-packages/" + dist_info, data_folder)
    for patch in settings.get("patches", []):
        sizes.update(_apply_patch(ctx, data_folder, Label(patch), settings["patch_strip"]))

    scripts = _python_scripts(ctx, sizes)
    entry_points = "site-packages/{}/entry_points.txt".format(dist_info)
    if ctx.path(entry_points).exists:
        scripts |= console_scripts(ctx.read(entry_points))
    for path, code in scripts.items():
        write(ctx, path, _SHEBANG + code, executable = True)
        write(ctx, "venv/" + path, _VENV_SHEBANG + code, executable = True)

    _move_build_files(ctx, sizes)
    shared = shared_packages(sizes)
    for package in shared:
        if package + "/__init__.py" in sizes:
            write(ctx, package + "/__init__.py", ctx.read(Label(":shared_init.py")))
    paths, runs_code = _read_startup_files(ctx)
    return {
        "dist_info": "site-packages/" + dist_info,
        "imports": ["site-packages"] + paths + ([add_startup_hook(ctx)] if runs_code or shared else []),
        "namespaces": [package for package in shared if package + "/__init__.py" not in sizes],
        "unusable": _unusable_names(),
    }

def add_startup_hook(ctx):
    """Adds the module that Python runs as it starts, and returns its entry for `imports`."""
    write(ctx, "updater_startup/sitecustomize.py", ctx.read(Label(":sitecustomize.py")))
    return "updater_startup"

def _extract(ctx, filename):
    """Returns the names of the wheel's .dist-info and .data folders. The second is empty if there is none."""

    # Bazel 7 does not know that a .whl is a zip.
    archive = "wheel.zip"
    ctx.symlink(filename, archive)
    ctx.extract(archive, "site-packages")

    names = [entry.basename for entry in ctx.path("site-packages").readdir()]
    dist_infos = [name for name in names if name.endswith(".dist-info")]
    if len(dist_infos) != 1:
        fail("{} is not a valid wheel: it has {} .dist-info folders".format(filename, len(dist_infos)))
    data_folders = [name for name in names if name.endswith(".data")]
    data_folder = data_folders[0] if data_folders else ""
    if data_folder:
        for scheme in ctx.path("site-packages/" + data_folder).readdir():
            if scheme.basename not in _SCHEMES:
                fail("{} is not a valid wheel: {} is no install scheme".format(filename, scheme.basename))
            destination = _SCHEMES[scheme.basename]
            if not _move_contents(ctx, scheme, destination):
                ctx.extract(archive, destination, data_folder + "/" + scheme.basename)
        ctx.delete("site-packages/" + data_folder)
    ctx.delete(archive)
    return dist_infos[0], data_folder

def _move_contents(ctx, source, destination):
    """This is quicker than extracting again. Returns False if this Bazel cannot rename, or folders must be merged."""
    moves = {entry: "{}/{}".format(destination, entry.basename) for entry in source.readdir()}
    if not hasattr(ctx, "rename") or any([ctx.path(path).exists for path in moves.values()]):
        return False
    for entry, path in moves.items():
        ctx.rename(entry, path)
    return True

def _make_readable(ctx):
    """Bazel gives each file the mode that the wheel states. An installer keeps only the executable bit."""
    if ctx.os.name.startswith("windows"):
        return
    folders = {name: None for name in _SCHEMES.values()}
    ctx.execute(["chmod", "-R", "u=rwX,go=rX"] + [path for path in folders if ctx.path(path).exists])
    if ctx.path("bin").exists:
        ctx.execute(["chmod", "-R", "a+x", "bin"])

def _installed_path(member, data_folder):
    """Returns where a member of the wheel is, from the root of the repository."""
    parts = member.split("/", 2)
    if len(parts) == 3 and parts[0] == data_folder and parts[1] in _SCHEMES:
        return "{}/{}".format(_SCHEMES[parts[1]], parts[2])
    return "site-packages/" + member

def _update_record(ctx, dist_info, data_folder):
    """Makes RECORD say where the files now are. Returns the size of each file, by its installed path."""
    sizes = {}
    rows = []
    for row in ctx.read(dist_info + "/RECORD").splitlines():
        fields = row.rsplit(",", 2)
        if len(fields) != 3:
            continue
        member, digest, size = fields
        quote = '"' if member.startswith('"') else ""
        path = _installed_path(member.strip('"').replace("\\", "/"), data_folder)
        if ".." in path.split("/") or "//" in path:
            continue
        sizes[path] = int(size) if size.isdigit() else -1
        relative = path.removeprefix("site-packages/") if path.startswith("site-packages/") else "../" + path
        rows.append("{0}{1}{0},{2},{3}\n".format(quote, relative, digest, size))
    if data_folder:
        write(ctx, dist_info + "/RECORD", "".join(rows))
    write(ctx, dist_info + "/INSTALLER", "hermetic-updater\n")
    return sizes

def _apply_patch(ctx, data_folder, patch, strip):
    """Applies a patch whose paths start in the root of the wheel. Returns the files that it leaves, with no size."""
    lines = ctx.read(patch).split("\n")
    touched = []
    for number, line in enumerate(lines):
        if _is_file_header(lines, number):
            prefix = line[:len("--- ")]
            name = line[len(prefix):].partition("\t")[0].strip()
            if name == "/dev/null":
                continue
            member = "/".join(name.split("/")[strip:])
        elif line.startswith(("rename from ", "rename to ")):
            prefix = "rename from " if line.startswith("rename from ") else "rename to "
            member = line.removeprefix(prefix).strip()
        else:
            continue

        # Bazel can only apply a patch in the root of the repository.
        touched.append(_installed_path(member, data_folder))
        lines[number] = prefix + touched[-1]

    copy = patch.name.rpartition("/")[2]
    write(ctx, copy, "\n".join(lines))
    ctx.patch(copy, strip = 0)
    ctx.delete(copy)
    return {path: -1 for path in touched if ctx.path(path).exists}

def _is_file_header(lines, number):
    """A removed line may also start with ---, so this looks for all three lines that begin a file's changes."""
    first = number - 1 if lines[number].startswith("+++ ") else number

    # buildifier: disable=canonical-repository
    return [line[:3] for line in lines[max(first, 0):first + 3]] == ["---", "+++", "@@ "]

def _python_scripts(ctx, sizes):
    """Returns the code of each script that starts with #!python, which asks the installer to name the interpreter."""
    scripts = {}
    for path, size in sizes.items():
        if path.startswith("bin/") and size <= _LARGEST_SCRIPT and ctx.path(path).exists:
            text = ctx.read(path)
            if text.startswith("#!python"):
                scripts[path] = text.partition("\n")[2]
    return scripts

def console_scripts(entry_points):
    """Makes a script for each command that a wheel declares.

    Args:
      entry_points: the content of its entry_points.txt.

    Returns:
      The code of each script, by its path.
    """
    scripts = {}
    section = ""
    for line in entry_points.splitlines():
        if line.strip().startswith("["):
            section = line.strip()
        name, _, reference = line.partition("=")
        module, _, function = [part.strip() for part in reference.partition("[")[0].partition(":")]
        name = name.strip()
        is_file_name = name[:1].isalnum() and not any([character in name for character in "/\\:".elems()])
        if section in ("[console_scripts]", "[gui_scripts]") and is_file_name and function:
            scripts["bin/" + name] = _CONSOLE_SCRIPT.format(module = module, name = function.partition(".")[0], function = function)
    return scripts

def _move_build_files(ctx, sizes):
    """Bazel would take a folder with a BUILD file for a package. `wheel_targets` puts the file back in the runfiles."""
    for path in sizes:
        if path.rpartition("/")[2] in ("BUILD", "BUILD.bazel") and ctx.path(path).exists:
            write(ctx, "build_files/{}/content".format(path), ctx.read(path))
            ctx.delete(path)

def shared_packages(sizes):
    """Finds the packages that other wheels may have a part of.

    Each wheel has its own entry on sys.path, and Bazel puts an empty __init__.py in every folder that has none.
    Python would then see only the first wheel's part of `google` or `nvidia`.

    Args:
      sizes: the size of each of the wheel's files, by its installed path.

    Returns:
      The folders of those packages.
    """
    has_modules = {}
    for path in sizes:
        if path.startswith("site-packages/") and path.endswith((".py", ".pyc", ".pyd", ".so")):
            parent, _, name = path.rpartition("/")
            has_modules[parent] = has_modules.get(parent, False) or name != "__init__.py"
    compiled = {path.rpartition("/")[0]: None for path in sizes if "/__init__." in path and path.endswith((".pyc", ".pyd", ".so"))}

    namespaces = {}
    for parent in has_modules:
        package = "site-packages"
        for name in parent.split("/")[1:]:
            package += "/" + name
            init_size = sizes.get(package + "/__init__.py")

            # An empty __init__.py beside nothing but folders is how older wheels share a package.
            is_shared = init_size == None or (init_size == 0 and not has_modules[package])
            if "." in name or package in compiled or not is_shared:
                break
            namespaces[package] = None
    return namespaces.keys()

def _read_startup_files(ctx):
    """Returns the folders that the wheel's .pth files add, and whether it has code to run as Python starts."""
    paths = []
    runs_code = False
    for entry in ctx.path("site-packages").readdir():
        name = entry.basename
        if name.endswith("-nspkg.pth") or name.startswith("."):
            continue
        runs_code = runs_code or name.endswith(".start")
        for line in ctx.read(entry).splitlines() if name.endswith(".pth") else []:
            path = "site-packages/" + line.strip()
            if line.startswith(("import ", "import\t")):
                runs_code = True
            elif line.strip() and not line.startswith("/") and ".." not in line and ctx.path(path).exists:
                paths.append(path)
    return paths, runs_code

def _unusable_names():
    """Returns patterns for the files that this Bazel cannot put into runfiles."""
    patterns = ["**/*:*", "**/*:*/**"]
    version = [int(part) for part in native.bazel_version.split(".")[:2] if part.isdigit()]
    if version and version < [7, 4]:
        patterns += ["**/* *", "**/* */**"]
    return patterns
