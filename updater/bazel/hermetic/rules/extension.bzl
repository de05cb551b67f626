"""The module extension that declares the hubs."""

load("@updater_inputs//:inputs.bzl", "INPUTS")
load(":repositories.bzl", "declare_repositories")

def _hermetic_hubs_impl(ctx):
    declare_repositories(INPUTS)

    # From Bazel 7.1 on, this keeps a copy of the tables out of MODULE.bazel.lock.
    return ctx.extension_metadata(reproducible = True) if hasattr(ctx, "watch") else None

hermetic_hubs = module_extension(implementation = _hermetic_hubs_impl)
