"""--repo_env=UPDATER_LOCAL_WHEELS=FOLDER: wheels that were just built join the hubs, in place of any pins."""

load(":requirements.bzl", "marker_matches", "normalize", "parse_requirement", "python_versions")
load(":versions.bzl", "satisfies")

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

def parse_metadata(text):
    """Reads a wheel's METADATA.

    Args:
      text: the content of that file.

    Returns:
      A dictionary with name, version, requires and requires_python.
    """
    headers = text.replace("\r\n", "\n").partition("\n\n")[0].replace("\n ", " ").replace("\n\t", " ")
    fields = {}
    for line in headers.splitlines():
        name, _, value = line.partition(":")
        fields.setdefault(name.lower(), []).append(value.strip())
    return {
        "name": normalize(fields.get("name", [""])[0]),
        "requires": fields.get("requires-dist", []),
        "requires_python": fields.get("requires-python", [""])[0],
        "version": fields.get("version", [""])[0],
    }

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

def _rank(filename, target):
    """Returns how well a wheel fits a target, where lower is better, or None if it does not."""
    python, _, platform = target.partition("/")
    pythons, abis, platforms = [tags.split(".") for tags in filename.removesuffix(".whl").split("-")[-3:]]
    starts, ends = _PLATFORM_TAGS[platform]
    is_native = any([tag.startswith(starts) and tag.endswith(ends) for tag in platforms])
    if is_native or "any" in platforms:
        for position, (python_tag, abi_tag) in enumerate(_python_tags(python)):
            if python_tag in pythons and abi_tag in abis:
                return (0 if is_native else 1, position)
    return None

def _fitting_wheels(wheels, target):
    """Returns the wheels of each package that a target can install, best first."""
    fitting = [wheel for wheel in wheels if _rank(wheel["filename"], target)]
    by_name = {}
    for wheel in sorted(fitting, key = lambda wheel: (_rank(wheel["filename"], target), wheel["filename"])):
        by_name.setdefault(wheel["name"], []).append(wheel)
    return by_name

def _is_match(name, pattern):
    """Returns whether a name fits a pattern that may have * and ?."""

    # These are the lengths of the name's beginnings that fit the pattern so far.
    lengths = [0]
    for symbol in pattern.elems():
        if symbol == "*":
            lengths = list(range(lengths[0], len(name) + 1)) if lengths else []
        else:
            lengths = [length + 1 for length in lengths if length < len(name) and symbol in ("?", name[length])]
    return len(name) in lengths

def _requirements(chosen, pins, target, excluded):
    """Returns what each local wheel requires, with the extras of its pin and those that local wheels ask for."""
    extras = {name: pins.get(name, {}).get("extras", []) for name in chosen}
    declared = {name: [parse_requirement(text) for text in wheel["requires"]] for name, wheel in chosen.items()}
    active = {}

    # Each round but the last adds an extra, and each of those comes from a requirement.
    for _ in range(1 + len([None for requirements in declared.values() for _ in requirements])):
        before = dict(extras)
        for name, requirements in declared.items():
            active[name] = [
                requirement
                for requirement in requirements
                if marker_matches(requirement.marker, target, extras[name])
                if not any([_is_match(requirement.name, pattern) for pattern in excluded])
            ]
            for requirement in active[name]:
                if requirement.name in extras:
                    extras[requirement.name] = depset(extras[requirement.name] + requirement.extras).to_list()
        if extras == before:
            break
    return active

def _unmet(requirement, pin, overridden):
    """Returns how a pin or a local wheel falls short of a requirement, or None if it does not."""
    if pin == None:
        return "{}{}, which is not locked".format(requirement.name, requirement.specifiers)
    if "version" not in pin or requirement.name in overridden:
        return None
    if not satisfies(pin["version"], requirement.specifiers):
        where = "the local wheel is" if "local" in pin else "the lock has"
        return "{}{}, but {} {}".format(requirement.name, requirement.specifiers, where, pin["version"])
    missing = [extra for extra in requirement.extras if extra not in pin.get("extras", [])]
    if missing and "local" not in pin:
        return "{}[{}], but that extra is not locked".format(requirement.name, missing[0])
    return None

def _problem(wheels, target, unmet):
    """Returns why the first of a package's wheels cannot be used, or None if it can."""
    wheel = wheels[0]
    if any([other["version"] != wheel["version"] for other in wheels]):
        names = " and ".join(sorted([other["filename"] for other in wheels]))
        return "{} has several versions for {}: {}. Remove all but one.".format(LOCAL_WHEELS, target, names)
    subject = "{} in {} cannot be used for {}.".format(wheel["filename"], LOCAL_WHEELS, target)
    if not any([satisfies(version, wheel["requires_python"]) for version in python_versions(target)]):
        return "{} It needs Python {}.".format(subject, wheel["requires_python"])
    if unmet:
        return "{} It needs {}. Add what it needs to your requirements, and lock again.".format(subject, "; ".join(unmet))
    return None

def with_local_wheels(pins, wheels, target, hub):
    """Adds the local wheels that fit a target to its pins.

    Args:
      pins: the target's entry of each package.
      wheels: what `parse_metadata` gave for each wheel, with its `filename` and, as `local`, its path.
      target: the target, such as 3.12/linux-x86_64.
      hub: the hub's table in HUBS.

    Returns:
      The new entries. That of a local wheel has the wheel's keys, its `deps`, and a `problem` that may be None.
    """
    fitting = _fitting_wheels(wheels, target)
    chosen = {name: candidates[0] for name, candidates in fitting.items()}
    excluded = [pattern for pattern, targets in hub.get("excluded", {}).items() if target in targets]
    overridden = hub.get("overridden", [])
    result = pins | chosen
    for name, requirements in _requirements(chosen, pins, target, excluded).items():
        needed = [each for each in requirements if each.name != name]
        unmet = [_unmet(each, result.get(each.name), overridden) for each in needed]
        result[name] = chosen[name] | {
            "deps": sorted({each.name: None for each in needed if each.name in result}),
            "problem": _problem(fitting[name], target, [reason for reason in unmet if reason]),
        }
    return result
