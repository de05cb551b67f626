"""Writing the files of a repository."""

def write(ctx, path, text, executable = False):
    """Writes a file. Text that was read from another file keeps its bytes."""
    ctx.file(path, text, executable = executable, legacy_utf8 = False)

def _call(function, arguments):
    return "{}(\n{})".format(function, "".join(["    %s = %r,\n" % argument for argument in arguments.items()]))

def macro_call(bzl, macro, arguments, package_arguments = {}):
    """Returns the text of a BUILD file that calls one macro.

    Args:
      bzl: the label of the file that has the macro.
      macro: the macro's name.
      arguments: its keyword arguments.
      package_arguments: more arguments for `package`.
    """
    return "\n\n".join([
        "load(%r, %r)" % (str(bzl), macro),
        _call("package", {"default_visibility": ["//visibility:public"]} | package_arguments),
        _call(macro, arguments),
    ])

def escape(text, characters):
    """Returns text for a URL, in which % and these other characters are percent-encoded.

    Args:
      text: any text.
      characters: some of the keys of the table below.

    Returns:
      The encoded text.
    """
    escapes = {" ": "%20", "!": "%21", "#": "%23", "%": "%25", "&": "%26", "+": "%2B", "?": "%3F"}
    for character in ("%" + characters).elems():
        text = text.replace(character, escapes[character])
    return text

def package_url(file):
    """Returns the purl by which an SBOM names the package of a file in FILES."""
    qualifiers = {"file_name": file["filename"], "repository_url": file.get("index")}
    query = "&".join(["{}={}".format(key, escape(value, " !#&+?")) for key, value in qualifiers.items() if value])
    return "pkg:pypi/{}@{}?{}".format(file["name"], escape(file["version"], "!+"), query)

def write_package_build_file(ctx, file, bzl, macro, arguments):
    """Writes the BUILD file of a package's own repository, with its metadata and its build content.

    Args:
      ctx: the context of a repository rule.
      file: the attribute of `locked_file`. The macro gets it as `file`.
      bzl: the label of the file that has the macro.
      macro: the macro's name.
      arguments: its other keyword arguments.
    """
    module = file["flags"]["metadata_repository"]
    defaults = {"default_package_metadata": [":package_metadata"]} if module else {}
    settings = dict(file["settings"])
    content = settings.pop("build_content", "")
    sections = [macro_call(bzl, macro, arguments | {"file": file | {"settings": settings}}, defaults)]
    if module:
        sections.append('load("@%s//rules:package_metadata.bzl", "package_metadata")' % module)
        sections.append('package_metadata(name = "package_metadata", purl = %r)' % package_url(file))
    if "build_content_file" in settings:
        content = ctx.read(Label(settings["build_content_file"]))
    write(ctx, "BUILD.bazel", "\n\n".join(sections + [content]))
