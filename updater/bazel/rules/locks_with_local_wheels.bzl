"""What revision 1 of the generated files had in place of lock_copies. It is kept so that `check` knows them."""

def _locks_with_local_wheels_impl(ctx):
    for label, path in ctx.attr.locks.items():
        root = str(ctx.path(label))[:-len(path)].lstrip("/")
        for character, escape in [("%", "%25"), (" ", "%20"), ("#", "%23"), ("?", "%3F"), ("$", "%24")]:
            root = root.replace(character, escape)
        lines = ["--find-links=file:///" + root + folder for folder in ctx.attr.folders]
        lines += [line for line in ctx.read(label).splitlines() if not line.startswith("--find-links")]
        ctx.file(path, "\n".join(lines) + "\n", executable = False, legacy_utf8 = False)
    ctx.file("BUILD.bazel", "exports_files(%r)\n" % ctx.attr.locks.values())

locks_with_local_wheels = repository_rule(
    implementation = _locks_with_local_wheels_impl,
    doc = "Copies locks with their folders of wheels made absolute, since pip runs outside the workspace.",
    attrs = {
        "folders": attr.string_list(doc = "Relative to the workspace, and percent-encoded."),
        "locks": attr.label_keyed_string_dict(doc = "The path of each lock in the workspace.", allow_files = True),
    },
    local = True,
)
