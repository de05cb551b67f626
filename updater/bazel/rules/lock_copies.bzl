"""Rewrites locks into the form that rules_python can read."""

def _normalize_marker(marker):
    return marker.replace(" ", "").replace("'", '"')

def _split_statement(line):
    statement = line.rstrip("\\ ")
    requirement, semicolon, marker = statement.rpartition(";")

    # A URL may have a semicolon too, but only a marker has quotes.
    if semicolon and '"' in _normalize_marker(marker):
        return requirement.strip(), marker.strip()
    return statement, ""

def _root_url(ctx, label, path):
    root = str(ctx.path(label))[:-len(path)].lstrip("/")
    for character, escape in [("%", "%25"), (" ", "%20"), ("#", "%23"), ("$", "%24"), (";", "%3B"), ("?", "%3F")]:
        root = root.replace(character, escape)
    return "file:///" + root

def _make_absolute(ctx, requirement, root_url):
    # A lock names a local file as `./PATH[EXTRAS]` or as `NAME[EXTRAS] @ file:PATH`.
    name, is_url, path = requirement.partition(" @ file:")
    if not is_url:
        path = name.partition("[")[0].removeprefix("./")
    template = ctx.attr.local_files.get(path)
    if not template:
        return requirement
    return template.format(extras = "".join(name.partition("[")[1:]), root = root_url)

def _rewrite(ctx, text, root_url, markers):
    true_markers = [_normalize_marker(marker) for marker in markers or []]
    lines = ["--find-links=" + root_url + folder for folder in ctx.attr.folders]
    keep = True
    for line in text.splitlines():
        if line.startswith("--find-links"):
            continue
        if line[:1] not in ["", " ", "\t", "#", "-"]:
            requirement, marker = _split_statement(line)
            statement = _make_absolute(ctx, requirement, root_url)
            if markers != None:
                keep = not marker or _normalize_marker(marker) in true_markers
            elif marker:
                statement += " ; " + marker
            line = statement + (" \\" if line.rstrip().endswith("\\") else "")
        if keep:
            lines.append(line)
    return "\n".join(lines) + "\n"

def _lock_copies_impl(ctx):
    labels = {path: label for label, path in ctx.attr.locks.items()}
    for name, path in ctx.attr.copies.items():
        root_url = _root_url(ctx, labels[path], path)
        text = _rewrite(ctx, ctx.read(labels[path]), root_url, ctx.attr.markers.get(name))
        ctx.file(name, text, executable = False, legacy_utf8 = False)
    ctx.file("BUILD.bazel", "exports_files(%r)\n" % ctx.attr.copies.keys())

lock_copies = repository_rule(
    implementation = _lock_copies_impl,
    doc = "Copies locks with local files made absolute, or with only the pins of one platform.",
    attrs = {
        "copies": attr.string_dict(doc = "The name of each copy, and the path of its lock."),
        "folders": attr.string_list(doc = "Folders of wheels: relative to the workspace, and percent-encoded."),
        "local_files": attr.string_dict(doc = "The template of the requirement for each percent-encoded path."),
        "locks": attr.label_keyed_string_dict(doc = "The path of each lock in the workspace.", allow_files = True),
        "markers": attr.string_list_dict(doc = "For a copy that serves one platform, the markers that are true."),
    },
    local = True,
)
