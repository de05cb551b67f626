"""Reading all that the hubs are made from: the tables, the locks and the local wheels.

Only this repository reads them, so a hub or a wheel is fetched again only if its own attributes change. It does not
fail for a bad lock or table, since in a WORKSPACE build that would also stop the target that repairs them.
"""

load(":local_wheels.bzl", "LOCAL_WHEELS", "parse_metadata")
load(":locks.bzl", "parse_lock")

def module_root(ctx):
    """Returns the folder of the module or workspace that these rules are in."""
    return ctx.path(Label(":BUILD.bazel")).dirname.dirname.dirname

def _read(ctx, label):
    """Returns the text of a source file, or None if there is none."""
    path = ctx.path("/".join([part for part in [str(module_root(ctx)), label.package, label.name] if part]))
    if hasattr(ctx, "watch"):
        ctx.watch(path)
        return ctx.read(path) if path.exists else None

    # Bazel 7.0 watches only a file that is read by its label.
    return ctx.read(label) if path.exists else None

def _read_metadata(ctx, wheel):
    # Bazel 7 does not know that a .whl is a zip.
    ctx.symlink(wheel, "scratch/wheel.zip")
    ctx.extract("scratch/wheel.zip", "scratch")
    folders = [entry for entry in ctx.path("scratch").readdir() if entry.basename.endswith(".dist-info")]
    if len(folders) != 1:
        fail("{} is not a valid wheel: it has {} .dist-info folders".format(wheel, len(folders)))
    metadata = parse_metadata(ctx.read(folders[0].get_child("METADATA")))
    ctx.delete("scratch")
    return metadata

def _read_local_wheels(ctx):
    setting = ctx.os.environ.get(LOCAL_WHEELS, "").strip()
    if not setting:
        return []
    is_absolute = setting.startswith("/") or setting[1:2] == ":"
    folder = ctx.path(setting if is_absolute else "{}/{}".format(ctx.workspace_root, setting))
    if not folder.exists:
        fail("{} names {}, which does not exist".format(LOCAL_WHEELS, folder))
    wheels = []
    for path in folder.readdir():
        if path.basename.endswith(".whl") and path.basename.count("-") >= 4:
            if hasattr(ctx, "watch"):
                ctx.watch(path)
            wheels.append(_read_metadata(ctx, path) | {"filename": path.basename, "local": str(path)})
    return wheels

def _hub_inputs_impl(ctx):
    tables = _read(ctx, Label(":packages.bzl"))
    problem = None
    if tables == None:
        problem = "bazel/hermetic/packages.bzl is missing"
    elif any([line.startswith(("<<<<<<<", "=======", ">>>>>>>")) for line in tables.splitlines()]):
        problem = "bazel/hermetic/packages.bzl has a merge conflict"

    locks = {}
    for label in [Label(text) for text in ctx.attr.locks]:
        text = _read(ctx, label)
        if text != None:
            locks[(label.package + "/" + label.name).removeprefix("/")] = parse_lock(text)

    facts = {
        "command": ctx.attr.command,
        "hub_names": ctx.attr.hubs,
        "local_wheels": _read_local_wheels(ctx),
        "locks": locks,
        "problem": problem,
    }
    statements = [
        "FILES, FLAGS, HUBS, PACKAGE_SETTINGS = {}, {}, {}, {}" if problem else tables,
        "INPUTS = struct(files = FILES, flags = FLAGS, hubs = HUBS, settings = PACKAGE_SETTINGS, **json.decode(%r))" % json.encode(facts),
    ]
    ctx.file("inputs.bzl", "\n".join(statements), executable = False, legacy_utf8 = False)
    ctx.file("BUILD.bazel", executable = False)

hub_inputs = repository_rule(
    implementation = _hub_inputs_impl,
    doc = "Gives what it has read as INPUTS in inputs.bzl.",
    attrs = {
        "command": attr.string(doc = "The command that brings the tables up to date."),
        "hubs": attr.string_list(doc = "The names of the hubs."),
        "locks": attr.string_list(doc = "The labels of their locks."),
    },
    environ = [LOCAL_WHEELS],
    local = True,
)
