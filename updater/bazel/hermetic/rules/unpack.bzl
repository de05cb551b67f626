"""Unpacking a wheel as an installer would, with no interpreter."""

# The folder for each part of a wheel's NAME.data.
_SCHEMES = {
    "data": "data",
    "headers": "include",
    "platlib": "site-packages",
    "purelib": "site-packages",
    "scripts": "bin",
}

_NAMESPACE_INIT = '__path__ = __import__("pkgutil").extend_path(__path__, __name__)\n'
_SHEBANG = "#!/usr/bin/env python3"
_CONSOLE_SCRIPT = _SHEBANG + """
import sys

from {module} import {name}

if __name__ == "__main__":
    sys.exit({function}())
"""

# A larger file in bin/ is a program, and is not read to look for a shebang.
_LARGEST_SCRIPT = 1000000

def unpack_wheel(ctx, folder, filename, settings):
    """Unpacks a wheel, and writes a BUILD file for it.

    Args:
      ctx: the context of a repository rule.
      folder: where in the repository the wheel is. It is unpacked there.
      filename: the wheel's file name.
      settings: the package's table in PACKAGE_SETTINGS.
    """
    site_packages = folder + "/site-packages"
    dist_info, data_folder = _extract(ctx, folder, filename)
    _make_readable(ctx, folder)
    sizes = _update_record(ctx, "{}/{}".format(site_packages, dist_info), data_folder)
    for patch in settings.get("patches", []):
        sizes.update(_apply_patch(ctx, folder, data_folder, Label(patch), settings["patch_strip"]))

    _fix_shebangs(ctx, folder, sizes)
    _write_console_scripts(ctx, folder, "{}/{}/entry_points.txt".format(site_packages, dist_info))
    for path in sizes:
        # Bazel would take its folder for a package, and leave out all that is in it.
        if path.rpartition("/")[2] in ("BUILD", "BUILD.bazel"):
            ctx.delete("{}/{}".format(folder, path))
    for package in _namespace_packages(sizes):
        ctx.file("{}/{}/__init__.py".format(folder, package), _NAMESPACE_INIT, executable = False)

    call = "wheel_targets(filename = %r, imports = %r, exclude = %r)" % (filename, _imports(ctx, folder), _unusable_names())
    write_build_file(ctx, folder, Label(":wheel_targets.bzl"), call, settings)

def write_build_file(ctx, folder, bzl, call, settings):
    """Writes a BUILD file that calls one macro, and then has the package's build content.

    Args:
      ctx: the context of a repository rule.
      folder: where in the repository to write it.
      bzl: the label of the file that has the macro.
      call: the text of the call.
      settings: the package's table in PACKAGE_SETTINGS.
    """
    content = settings.get("build_content", "")
    if "build_content_file" in settings:
        content = ctx.read(Label(settings["build_content_file"]))
    sections = [
        "load(%r, %r)" % (str(bzl), call.partition("(")[0]),
        'package(default_visibility = ["//visibility:public"])',
        call,
        content,
    ]
    write(ctx, folder + "/BUILD.bazel", "\n\n".join(sections))

def write(ctx, path, text, executable = False):
    """Writes a file. Text that was read from another file keeps its bytes."""
    ctx.file(path, text, executable = executable, legacy_utf8 = False)

def add_startup_hook(ctx, folder):
    """Adds the module that reads .pth files as Python starts, and returns its entry for `imports`."""
    write(ctx, folder + "/updater_startup/sitecustomize.py", ctx.read(Label(":sitecustomize.py")))
    return "updater_startup"

def _extract(ctx, folder, filename):
    """Returns the names of the wheel's .dist-info and .data folders. The second is empty if there is none."""
    site_packages = folder + "/site-packages"

    # Bazel 7 does not know that a .whl is a zip.
    archive = folder + "/wheel.zip"
    ctx.symlink("{}/{}".format(folder, filename), archive)
    ctx.extract(archive, site_packages)

    names = [entry.basename for entry in ctx.path(site_packages).readdir()]
    dist_infos = [name for name in names if name.endswith(".dist-info")]
    if len(dist_infos) != 1:
        fail("{} is not a valid wheel: it has {} .dist-info folders".format(filename, len(dist_infos)))
    data_folders = [name for name in names if name.endswith(".data")]
    data_folder = data_folders[0] if data_folders else ""
    if data_folder:
        for scheme in ctx.path("{}/{}".format(site_packages, data_folder)).readdir():
            if scheme.basename not in _SCHEMES:
                fail("{} is not a valid wheel: {} is no install scheme".format(filename, scheme.basename))
            destination = "{}/{}".format(folder, _SCHEMES[scheme.basename])
            if not _move_contents(ctx, scheme, destination):
                ctx.extract(archive, destination, data_folder + "/" + scheme.basename)
        ctx.delete("{}/{}".format(site_packages, data_folder))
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

def _make_readable(ctx, folder):
    """Bazel gives each file the mode that the wheel states. An installer keeps only the executable bit."""
    if ctx.os.name.startswith("windows"):
        return
    folders = {"{}/{}".format(folder, name): None for name in _SCHEMES.values()}
    ctx.execute(["chmod", "-R", "u=rwX,go=rX"] + [path for path in folders if ctx.path(path).exists])
    if ctx.path(folder + "/bin").exists:
        ctx.execute(["chmod", "-R", "a+x", folder + "/bin"])

def _installed_path(member, data_folder):
    """Returns where a member of the wheel is, from the folder that it was unpacked in."""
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

def _apply_patch(ctx, folder, data_folder, patch, strip):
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
        lines[number] = prefix + "{}/{}".format(folder, touched[-1]).removeprefix("./")

    copy = "{}/{}".format(folder, patch.name.rpartition("/")[2])
    write(ctx, copy, "\n".join(lines))
    ctx.patch(copy, strip = 0)
    ctx.delete(copy)
    return {path: -1 for path in touched if ctx.path("{}/{}".format(folder, path)).exists}

def _is_file_header(lines, number):
    """A removed line may also start with ---, so this looks for all three lines that begin a file's changes."""
    first = number - 1 if lines[number].startswith("+++ ") else number

    # buildifier: disable=canonical-repository
    return [line[:3] for line in lines[max(first, 0):first + 3]] == ["---", "+++", "@@ "]

def _fix_shebangs(ctx, folder, sizes):
    """In a wheel, a script starts with #!python, and the installer names the interpreter."""
    for path, size in sizes.items():
        script = "{}/{}".format(folder, path)
        if path.startswith("bin/") and size <= _LARGEST_SCRIPT and ctx.path(script).exists:
            text = ctx.read(script)
            if text.startswith("#!python"):
                write(ctx, script, _SHEBANG + "\n" + text.partition("\n")[2], executable = True)

def _write_console_scripts(ctx, folder, entry_points):
    if not ctx.path(entry_points).exists:
        return
    section = ""
    for line in ctx.read(entry_points).splitlines():
        if line.strip().startswith("["):
            section = line.strip()
        name, _, reference = line.partition("=")
        module, _, function = [part.strip() for part in reference.partition("[")[0].partition(":")]
        name = name.strip()
        is_file_name = name[:1].isalnum() and "/" not in name and "\\" not in name
        if section in ("[console_scripts]", "[gui_scripts]") and is_file_name and function:
            script = _CONSOLE_SCRIPT.format(module = module, name = function.partition(".")[0], function = function)
            write(ctx, "{}/bin/{}".format(folder, name), script, executable = True)

def _namespace_packages(sizes):
    """Returns the packages that other wheels may add to.

    Each wheel has its own entry on sys.path, and Bazel puts an empty __init__.py in every folder that has none.
    Python would then see only the first wheel's part of `google` or `nvidia`.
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

def _imports(ctx, folder):
    """Returns the wheel's entries for sys.path. Python reads .pth files only in its own site-packages."""
    imports = ["site-packages"]
    runs_code = False
    for entry in ctx.path(folder + "/site-packages").readdir():
        name = entry.basename
        if not name.endswith(".pth") or name.endswith("-nspkg.pth") or name.startswith("."):
            continue
        for line in ctx.read(entry).splitlines():
            path = "site-packages/" + line.strip()
            if line.startswith(("import ", "import\t")):
                runs_code = True
            elif line.strip() and not line.startswith("/") and ".." not in line and ctx.path(folder + "/" + path).exists:
                imports.append(path)
    if runs_code:
        imports.append(add_startup_hook(ctx, folder))
    return imports

def _unusable_names():
    """Returns patterns for the files that this Bazel cannot put into runfiles."""
    patterns = ["**/*:*", "**/*:*/**"]
    version = [int(part) for part in native.bazel_version.split(".")[:2] if part.isdigit()]
    if version and version < [7, 4]:
        patterns += ["**/* *", "**/* */**"]
    return patterns
