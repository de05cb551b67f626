"""Versions and version specifiers (PEP 440)."""

_SUFFIXES = {
    "a": "a",
    "alpha": "a",
    "b": "b",
    "beta": "b",
    "c": "rc",
    "dev": "dev",
    "post": "post",
    "pre": "rc",
    "preview": "rc",
    "r": "post",
    "rc": "rc",
    "rev": "post",
}
_PRE_RELEASES = ["a", "b", "rc"]
_OPERATORS = ["===", "==", "!=", "~=", "<=", ">=", "<", ">"]

def _words(text):
    """Splits text into runs of digits, runs of letters, and other single characters."""
    words = []
    for character in text.elems():
        longer = words[-1] + character if words else ""
        if longer.isdigit() or longer.isalpha():
            words[-1] = longer
        else:
            words.append(character)
    return words

def _parse(text):
    """Returns the parts of a version, or None if it is not one."""
    public, _, local = text.strip().lower().removeprefix("v").partition("+")
    epoch, _, public = public.rpartition("!")
    if not (epoch or "0").isdigit() or not public[:1].isdigit():
        return None
    release = []
    suffixes = {}
    open_suffix = None
    previous = "."
    for word in _words(public):
        if word in _SUFFIXES:
            open_suffix = _SUFFIXES[word]
            suffixes[open_suffix] = 0
        elif not word.isdigit():
            if word not in (".", "-", "_"):
                return None
        elif open_suffix:
            suffixes[open_suffix] = int(word, 10)
            open_suffix = None
        elif previous == "." and not suffixes:
            release.append(int(word, 10))
        elif previous == "-":
            suffixes["post"] = int(word, 10)
        else:
            return None
        previous = word
    local = local.replace("-", ".").replace("_", ".")
    return struct(epoch = int(epoch or "0", 10), release = release, suffixes = suffixes, local = local)

def _padded(release, length):
    return release + [0] * (length - len(release))

def _key(version, length):
    """Returns a value that sorts as public versions do: the release first, and then its suffixes."""
    suffixes = version.suffixes
    pre = [(rank, suffixes[name]) for rank, name in enumerate(_PRE_RELEASES) if name in suffixes]
    if not pre:
        pre = [(-1 if suffixes.keys() == ["dev"] else len(_PRE_RELEASES), 0)]
    dev = (0, suffixes["dev"]) if "dev" in suffixes else (1, 0)
    return ([version.epoch] + _padded(version.release, length), pre[0], suffixes.get("post", -1), dev)

def _starts_with(version, epoch, prefix):
    return version.epoch == epoch and _padded(version.release, len(prefix))[:len(prefix)] == prefix

def _is_pre_release(version):
    return any([name != "post" for name in version.suffixes])

def _matches(text, operator, wanted_text):
    if operator == "===":
        return text.lower() == wanted_text.lower()
    version = _parse(text)
    wanted = _parse(wanted_text.removesuffix(".*"))
    if not version or not wanted:
        return False
    length = max(len(version.release), len(wanted.release))
    own, other = _key(version, length), _key(wanted, length)

    if operator in ("==", "!="):
        if wanted_text.endswith(".*"):
            is_equal = _starts_with(version, wanted.epoch, wanted.release)
        else:
            is_equal = own == other and wanted.local in ("", version.local)
        return is_equal == (operator == "==")
    if operator == "~=":
        return own >= other and _starts_with(version, wanted.epoch, wanted.release[:-1])
    if operator == "<":
        # <2.0 does not allow 2.0rc1.
        leads_up_to_it = own[0] == other[0] and ("post" not in wanted.suffixes or own[:3] == other[:3])
        return own < other and (_is_pre_release(wanted) or not leads_up_to_it)
    if operator == ">":
        # >2.0 does not allow 2.0.post1.
        is_its_post_release = own[:2] == other[:2] and "post" not in wanted.suffixes and "dev" not in wanted.suffixes
        return own > other and not is_its_post_release
    return own <= other if operator == "<=" else own >= other

def satisfies(version, specifiers):
    """Returns whether a version fits specifiers such as ">=1.2,!=1.5.*". A pre-release fits like any other version.

    Args:
      version: the version, as text.
      specifiers: the specifiers, with commas between them. May be empty.

    Returns:
      A boolean.
    """
    for specifier in specifiers.replace(" ", "").split(","):
        operators = [operator for operator in _OPERATORS if specifier.startswith(operator)]
        if specifier and not (operators and _matches(version, operators[0], specifier.removeprefix(operators[0]))):
            return False
    return True
