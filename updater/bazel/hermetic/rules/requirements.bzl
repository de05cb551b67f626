"""Package names, requirements and environment markers (PEP 508)."""

load(":versions.bzl", "satisfies")

_SYSTEMS = {
    "linux": {"os_name": "posix", "platform_system": "Linux", "sys_platform": "linux"},
    "macos": {"os_name": "posix", "platform_system": "Darwin", "sys_platform": "darwin"},
    "windows": {"os_name": "nt", "platform_system": "Windows", "sys_platform": "win32"},
}
_WINDOWS_MACHINES = {"arm64": "ARM64", "x86_64": "AMD64"}
_VERSION_VARIABLES = ["implementation_version", "platform_release", "python_full_version", "python_version"]
_QUOTES = ('"', "'")

def normalize(name):
    """Returns the name of a package or an extra in lower case, with dashes."""
    words = name.strip().lower().replace("_", "-").replace(".", "-").split("-")
    return "-".join([word for word in words if word])

def python_versions(target):
    """Returns two full versions, which stand for the first and the latest patch release of a target's Python."""
    minor_version = target.partition("/")[0].removesuffix("t")
    return [minor_version + ".0", minor_version + ".99"]

def parse_requirement(text):
    """Splits a requirement into its parts.

    Args:
      text: a requirement such as `name[extra]>=1.0; os_name == "nt"`.

    Returns:
      A struct with name, extras, specifiers and marker. One that names a URL has no specifiers.
    """
    requirement, _, marker = text.partition(";")
    if "@" in requirement:
        # A URL may have a semicolon too, so after one the marker must follow a space.
        requirement, marker = text.partition("@")[0], text.partition(" ;")[2]
    requirement = requirement.replace(" ", "").replace("(", "").replace(")", "")
    starts = [requirement.index(character) for character in "<>=!~".elems() if character in requirement]
    start = min(starts + [len(requirement)])
    name, _, extras = requirement[:start].removesuffix("]").partition("[")
    return struct(
        name = normalize(name),
        extras = [normalize(extra) for extra in extras.split(",") if extra],
        specifiers = requirement[start:],
        marker = marker.strip(),
    )

def marker_matches(marker, target, extras = []):
    """Returns whether a marker is true for some patch release of a target's Python.

    Args:
      marker: the marker. An empty one is true.
      target: a target such as 3.12/linux-x86_64.
      extras: the extras that are requested of the package which has the marker.

    Returns:
      A boolean.
    """
    tokens = _tokens(marker)
    return any([
        _evaluate(tokens, _environment(target, full_version, extra))
        for full_version in python_versions(target)
        for extra in [""] + extras
    ])

def _environment(target, full_version, extra):
    system, machine = target.partition("/")[2].split("-")[:2]
    return _SYSTEMS[system] | {
        "extra": extra,
        "implementation_name": "cpython",
        "implementation_version": full_version,
        "platform_machine": _WINDOWS_MACHINES[machine] if system == "windows" else machine,
        "platform_python_implementation": "CPython",
        "python_full_version": full_version,
        "python_version": full_version.rpartition(".")[0],
    }

def _kind(character):
    if character.isalnum() or character in "._":
        return "word"
    return "operator" if character in "<>=!~" else None

def _tokens(marker):
    """Splits a marker into words, operators, parentheses and quoted strings."""
    tokens = []
    quote = None
    previous_kind = None
    for character in marker.elems():
        kind = _kind(character)
        if quote:
            tokens[-1] += character
            quote = None if character == quote else quote
        elif kind and kind == previous_kind:
            tokens[-1] += character
        elif not character.isspace():
            tokens.append(character)
            quote = character if character in _QUOTES else None
        previous_kind = kind
    return tokens

def _evaluate(tokens, environment):
    # Starlark has no recursion. Each open parenthesis has a list of alternatives, and `and` applies to the last one.
    groups = [[True]]
    comparison = []
    for token in tokens:
        if token == "(":
            groups.append([True])
        elif token == ")":
            value = any(groups.pop())
            groups[-1][-1] = groups[-1][-1] and value
        elif token == "or":
            groups[-1].append(True)
        elif token != "and":
            comparison.append(token)
        if len(comparison) == (4 if "not" in comparison else 3):
            groups[-1][-1] = groups[-1][-1] and _compare(comparison, environment)
            comparison = []
    return any(groups[0])

def _compare(tokens, environment):
    operands = [tokens[0], tokens[-1]]
    operator = " ".join(tokens[1:-1])
    left, right = [token[1:-1] if token.startswith(_QUOTES) else environment.get(token, "") for token in operands]
    if "extra" in operands:
        left, right = normalize(left), normalize(right)
    if operator in ("in", "not in"):
        return (left in right) == (operator == "in")
    if any([operand in _VERSION_VARIABLES for operand in operands]):
        return satisfies(left, operator + right)
    return left != right if operator == "!=" else operator in ("==", "<=", ">=") and left == right
