"""Declaring the hubs, and a repository for each of their files.

No repository's name has a version or a hash in it, and each gets only its own facts as attributes. So when a pin
moves, Bazel fetches that one repository again, and analyses only what depends on it.
"""

load(":download.bzl", "locked_file")
load(":hub.bzl", "hub_repository", "package_aliases")
load(":local_wheels.bzl", "LOCAL_WHEELS")
load(":locks.bzl", "find_drift")
load(":plan.bzl", "folder", "plan_hub")

def _declare_hub(name, inputs, python):
    plan = plan_hub(name, inputs, python)
    problem = find_drift(inputs.hubs[name], inputs.files, inputs.locks)
    aliases = {package: settings["aliases"] for package, settings in inputs.settings.items() if "aliases" in settings}
    hub_repository(
        name = name,
        aliases = aliases,
        choices = json.encode(plan.choices),
        flags = json.encode(inputs.flags),
        locked = json.encode(plan.locked),
        problem = _with_fix(problem, inputs) if problem else "",
        python = python,
        targets = plan.targets,
    )
    for repository, file in plan.files.items():
        settings = inputs.settings.get(file["name"], {}) if "links" in file else {}
        locked_file(name = repository, file = json.encode(file | {"flags": inputs.flags, "hub": name, "settings": settings}))

    if python:
        for package in plan.choices:
            package_aliases(
                name = "{}_{}".format(name, folder(package)),
                aliases = aliases.get(package, []),
                package = "@{}//{}".format(name, folder(package)),
            )
    for package in {wheel["name"]: None for wheel in inputs.local_wheels}:
        is_used = any(["local" in file and file["name"] == package for file in plan.files.values()])
        has_problem = any(["problem" in choice for choice in plan.choices.get(package, {}).values()])
        if not is_used and not has_problem:
            # buildifier: disable=print
            print("{}: no wheel of {} fits {}, so none is used".format(LOCAL_WHEELS, package, " or ".join(plan.targets)))

def _with_fix(problem, inputs):
    return "{}. To bring the hub up to date, run: {}".format(problem, inputs.command)

# buildifier: disable=unnamed-macro
def declare_repositories(inputs, python = ""):
    """Declares each hub, and the repositories that it leads to.

    Args:
      inputs: INPUTS, from the repository that `hub_inputs` has made.
      python: in a WORKSPACE build, the one Python. Empty if rules_python's flags tell.
    """
    for name in inputs.hub_names:
        if name in inputs.hubs:
            _declare_hub(name, inputs, python)
        else:
            problem = inputs.problem or "bazel/hermetic/packages.bzl has no hub called " + name
            hub_repository(name = name, problem = _with_fix(problem, inputs))
