"""Comparing the locks with the tables, which are a copy of them. A bot or a merge may change only one of the two."""

load(":requirements.bzl", "parse_requirement")
load(":versions.bzl", "satisfies")

def parse_lock(text):
    """Reads the pins of a lock.

    Args:
      text: the content of the lock.

    Returns:
      For each line that is neither a comment nor an option, a dictionary with its requirement and its hashes.
    """

    # The first line is a comment, and may start with a byte order mark.
    lines = [line.partition(" #")[0].strip() for line in text.splitlines() if "#" not in line.lstrip()[:4]]
    pins = []
    for statement in "\n".join(lines).replace("\\\n", " ").splitlines():
        parts = [part.strip() for part in statement.split("--hash=sha256:")]
        if parts[0] and not parts[0].startswith("-"):
            pins.append({"hashes": parts[1:], "requirement": parts[0]})
    return pins

def _bare_marker(marker):
    return "".join([character for character in marker.elems() if character not in " \"'()"])

def _is_copy_of(entry, name, text):
    """Returns whether an entry is made from a requirement that has its file's hash."""
    if text.startswith("./"):
        return _bare_marker(text.partition(" ;")[2]) == _bare_marker(entry.get("marker", ""))
    requirement = parse_requirement(text)
    return (
        requirement.name == name and
        (" @ " in text or requirement.specifiers.startswith("==") and "*" not in requirement.specifiers) and
        satisfies(entry["version"], requirement.specifiers) and
        _bare_marker(requirement.marker) == _bare_marker(entry.get("marker", ""))
    )

def _first_difference(pins, targets, packages, files):
    """Returns the pin that only one side has, or None."""
    requirements_by_hash = {}
    for pin in pins:
        for sha256 in pin["hashes"]:
            requirements_by_hash.setdefault(sha256, []).append(pin["requirement"])

    copied = {}
    missing = []
    for name, entries in packages.items():
        for entry in entries:
            if any([target in targets for target in entry.get("targets", targets)]):
                sha256 = files[entry["file"]]["sha256"] if "file" in entry else entry["sha256"]
                originals = [text for text in requirements_by_hash.get(sha256, []) if _is_copy_of(entry, name, text)]
                copied.update({text: None for text in originals})
                if not originals:
                    missing.append("{}=={}".format(name, entry["version"]))
    differences = [pin["requirement"].partition(" @")[0] for pin in pins if pin["requirement"] not in copied] + missing
    return differences[0] if differences else None

def find_drift(hub, files, locks):
    """Compares a hub's table with its locks.

    Args:
      hub: its table in HUBS.
      files: FILES.
      locks: what `parse_lock` gave for each lock that exists, by its path.

    Returns:
      A sentence about the first difference, or None if there is none.
    """
    for path, targets in hub["locks"].items():
        if path not in locks:
            return "{} is missing".format(path)
        difference = _first_difference(locks[path], targets, hub["packages"], files)
        if difference:
            return "{} and bazel/hermetic/packages.bzl disagree about {}".format(path, difference)
    return None
