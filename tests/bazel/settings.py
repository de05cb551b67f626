"""Configurations for Bazel, and reading what was generated from them."""

import ast

MODULE = "bazel/updater.MODULE.bazel"
WORKSPACE_HUBS = "bazel/python_hubs.bzl"
SHA = "ab" * 32


def bzlmod(release, more=""):
    return f'[tool.updater.bazel]\nrules-python = "{release}"\n{more}'


def workspace(release, more=""):
    return bzlmod(release, f'mode = "workspace"\n{more}') + f'[tool.updater.archives.rules_python]\nsha256 = "{SHA}"\n'


def lock_offline(project, tables, code=0, env=None, **keys):
    """Lock with Bazel's tables added last, so that rules_python's own archive is never fetched. Returns the findings."""
    project.configure(tables=tables.partition("[tool.updater.bazel]")[0], **keys)
    project.run("lock", env=env)
    project.configure(tables=tables, **keys)
    findings = project.findings("lock", "--offline", code=code, env=env)
    return [finding for finding in findings if finding["code"] not in ("bazel-setup", "archive-unverified")]


def calls(project, function, path=MODULE):
    """The keyword arguments of each generated call. One that is not a literal is given as its source."""
    nodes = [node for node in ast.walk(ast.parse(project.read(path))) if isinstance(node, ast.Call)]
    return [
        {keyword.arg: _value(keyword.value) for keyword in node.keywords}
        for node in nodes
        if ast.unparse(node.func) == function
    ]


def _value(node):
    try:
        return ast.literal_eval(node)
    except ValueError:
        return ast.unparse(node)


def hermetic_table(project, name):
    """The value of a variable in the tables of a hermetic hub."""
    statements = ast.parse(project.read("bazel/hermetic/packages.bzl")).body
    (value,) = [node.value for node in statements if isinstance(node, ast.Assign) and node.targets[0].id == name]
    return ast.literal_eval(value)
