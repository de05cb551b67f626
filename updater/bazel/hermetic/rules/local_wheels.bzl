"""--repo_env=UPDATER_LOCAL_WHEELS=FOLDER: wheels that were just built replace the pins of the same names."""

LOCAL_WHEELS = "UPDATER_LOCAL_WHEELS"

# How the platform tags of each platform's wheels start, and how they end.
_PLATFORM_TAGS = {
    "linux-aarch64": (("linux_", "manylinux"), ("_aarch64",)),
    "linux-aarch64-musl": (("linux_", "musllinux"), ("_aarch64",)),
    "linux-x86_64": (("linux_", "manylinux"), ("_x86_64",)),
    "linux-x86_64-musl": (("linux_", "musllinux"), ("_x86_64",)),
    "macos-arm64": (("macosx_",), ("_arm64", "_universal2")),
    "macos-x86_64": (("macosx_",), ("_x86_64", "_universal2")),
    "windows-arm64": (("win_",), ("_arm64",)),
    "windows-x86_64": (("win_",), ("_amd64",)),
}

def _package_of(wheel):
    words = wheel.basename.partition("-")[0].lower().replace(".", "_").split("_")
    return "-".join([word for word in words if word])

def _python_tags(python):
    """Returns the pairs of a Python tag and an ABI tag that a Python can use, best first."""
    is_free_threaded = python.endswith("t")
    minor = int(python.removesuffix("t").split(".")[1])
    own = "cp3{}".format(minor)
    earlier = range(minor, 1, -1)
    tags = [(own, own + ("t" if is_free_threaded else ""))]
    tags += [("cp3{}".format(number), "abi3t" if is_free_threaded else "abi3") for number in earlier]
    tags.append((own, "none"))
    tags += [("py3{}".format(number), "none") for number in earlier]
    return tags + [("py3", "none")]

def _rank(wheel, target):
    """Returns how well a wheel fits a target, where lower is better, or None if it does not."""
    python, _, platform = target.partition("/")
    pythons, abis, platforms = [tags.split(".") for tags in wheel.basename.removesuffix(".whl").split("-")[-3:]]
    starts, ends = _PLATFORM_TAGS[platform]
    is_native = any([tag.startswith(starts) and tag.endswith(ends) for tag in platforms])
    if is_native or "any" in platforms:
        for position, (python_tag, abi_tag) in enumerate(_python_tags(python)):
            if python_tag in pythons and abi_tag in abis:
                return (0 if is_native else 1, position)
    return None

def _best_wheel(wheels, target):
    ranked = [(_rank(wheel, target), wheel.basename, wheel) for wheel in wheels if _rank(wheel, target)]
    if len({name.split("-")[1]: None for _, name, _ in ranked}) > 1:
        names = " and ".join(sorted([name for _, name, _ in ranked]))
        fail("{} has several versions for {}: {}. Remove all but one.".format(LOCAL_WHEELS, target, names))
    return min(ranked)[2] if ranked else None

def _list_wheels(ctx, setting):
    is_absolute = setting.startswith("/") or setting[1:2] == ":"
    folder = ctx.path(setting if is_absolute else "{}/{}".format(ctx.workspace_root, setting))
    if not folder.exists:
        fail("{} names {}, which does not exist".format(LOCAL_WHEELS, folder))
    wheels = [path for path in folder.readdir() if path.basename.endswith(".whl") and path.basename.count("-") >= 4]
    if hasattr(ctx, "watch"):
        for wheel in wheels:
            ctx.watch(wheel)
    return wheels

def local_replacements(ctx, pins_by_target):
    """Finds the local wheels that replace pins.

    Args:
      ctx: the context of a repository rule.
      pins_by_target: for each target, a dictionary whose keys are the locked packages.

    Returns:
      The path of the wheel for each pair of a target and a package that has one.
    """
    setting = ctx.os.environ.get(LOCAL_WHEELS, "").strip()
    if not setting:
        return {}
    by_package = {}
    for wheel in _list_wheels(ctx, setting):
        by_package.setdefault(_package_of(wheel), []).append(wheel)

    replacements = {}
    for package, wheels in by_package.items():
        targets = [target for target, pins in pins_by_target.items() if package in pins]
        best = {target: _best_wheel(wheels, target) for target in targets}
        replacements.update({(target, package): wheel for target, wheel in best.items() if wheel})
        if targets and not any(best.values()):
            # buildifier: disable=print
            print("{}: no wheel of {} fits {}, so its pin is used".format(LOCAL_WHEELS, package, " or ".join(targets)))
    return replacements
