"""Working out what the repositories of a hub contain. Nothing here reads a file."""

load(":local_wheels.bzl", "with_local_wheels")

EVERY_TARGET = "*"

def folder(package):
    """Returns the Bazel package that a package has in a hub."""
    return package.replace("-", "_")

def _pins_by_target(hub, python):
    """Returns the entry of each package on each target. With `python`, the targets of other Pythons are left out."""
    targets = hub["targets"]
    pins = {target: {} for target in targets if python in ("", target.partition("/")[0])}
    for package, entries in hub["packages"].items():
        for entry in entries:
            for target in entry.get("targets", targets):
                if target in pins:
                    pins[target][package] = entry
    return pins

def _closure(edges, package):
    """Returns a package with all that it leads to, as the keys of a dictionary."""
    found = [package]
    seen = {package: None}
    for index in range(len(edges)):
        if index == len(found):
            break
        for dependency in edges[found[index]]:
            if dependency not in seen:
                seen[dependency] = None
                found.append(dependency)
    return seen

def links_of(edges):
    """Returns what the targets of each package refer to.

    Args:
      edges: the dependencies of each package. Each of those is a key too.

    Returns:
      For each package, a dictionary of lists of packages. Empty lists are left out.
        cycle: those that it is in a dependency cycle with. Bazel allows no cycle, so it takes only their files.
        deps: the others that it, or any member of that cycle, depends on.
        nvidia: NVIDIA's packages among all that it leads to.
        closure: if there are such, all that it leads to.
    """
    closures = {package: _closure(edges, package) for package in edges}
    links = {}
    for package, closure in closures.items():
        members = [other for other in closure if package in closures[other]]
        nvidia = [other for other in closure if other.startswith("nvidia-")]
        lists = {
            "closure": closure if nvidia else [],
            "cycle": [member for member in members if member != package],
            "deps": {other: None for member in members for other in edges[member] if other not in members},
            "nvidia": nvidia,
        }
        links[package] = {key: sorted(names) for key, names in lists.items() if names}
    return links

def _for_targets(file, targets):
    """Returns an entry of FILES without the build tools of other targets."""
    if "build" not in file:
        return file
    tools = {target: names for target, names in file["build"]["tools"].items() if target in targets}
    return file | {"build": file["build"] | {"tools": tools}}

def _local_repository(hub_name, wheel):
    """Like those in the tables, the name has no version."""
    tags = wheel["filename"].removesuffix(".whl").split("-")[-3:]
    return "{}.{}.local.{}".format(hub_name, folder(wheel["name"]), "_".join(tags))

def plan_hub(name, inputs, python = ""):
    """Works out a hub, and the repositories that it leads to.

    Args:
      name: the hub's name.
      inputs: INPUTS.
      python: in a WORKSPACE build, the one Python. Empty if rules_python's flags tell.

    Returns:
      A struct with these fields.
        targets: the targets that the hub has locks for.
        choices: for each package and each target that has it, a dictionary with one key. That is `repository`,
          `label` for a target that takes the pin's place, or `problem` for a local wheel that cannot be used.
        locked: for each package, whether every target has a pin of it. One that none has is left out.
        files: what FILES says of each repository's file, or the same for a local wheel. If it is for the hub, and is
          not a build tool, it also has `links`: those of each target or, if they are the same, of EVERY_TARGET.
    """
    hub = inputs.hubs[name]
    pins_by_target = _pins_by_target(hub, python)
    labels = {package: settings["target"] for package, settings in inputs.settings.items() if "target" in settings}
    files = {repository: _for_targets(file, pins_by_target) for repository, file in inputs.files.items() if file["hub"] == name}
    choices = {package: {} for package in hub["packages"]}
    links_by_repository = {}
    links_by_graph = {}
    for target, pins in pins_by_target.items():
        entries = with_local_wheels(pins | {package: {} for package in labels}, inputs.local_wheels, target, hub)
        edges = {package: entry.get("deps", []) for package, entry in entries.items()}

        # Most targets have the same graph.
        graph = str(edges)
        if graph not in links_by_graph:
            links_by_graph[graph] = links_of(edges)

        for package, entry in entries.items():
            if entry.get("problem"):
                choice = {"problem": entry["problem"]}
            elif not entry:
                choice = {"label": labels[package]}
            else:
                repository = entry.get("file") or _local_repository(name, entry)
                files.setdefault(repository, {key: entry.get(key) for key in ["filename", "local", "name", "version"]})
                links_by_repository.setdefault(repository, {})[target] = links_by_graph[graph][package]
                choice = {"repository": repository}
            choices.setdefault(package, {})[target] = choice

    # No target takes these: they are for another Python, or a local wheel has replaced them.
    for entries in hub["packages"].values():
        for entry in entries:
            if entry.get("file") not in links_by_repository:
                files.pop(entry.get("file"), None)
    for repository, links in links_by_repository.items():
        first = links.values()[0]
        is_uniform = all([other == first for other in links.values()])
        files[repository] = files[repository] | {"links": {EVERY_TARGET: first} if is_uniform else links}

    locked = {}
    for package in hub["packages"]:
        is_pinned = [package in pins for pins in pins_by_target.values()]
        if any(is_pinned) or not is_pinned:
            locked[package] = all(is_pinned)
    return struct(targets = pins_by_target.keys(), choices = choices, locked = locked, files = files)
