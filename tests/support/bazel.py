"""Real Bazel, allowed to reach loopback only."""

import os
import platform
import subprocess
from pathlib import Path

from tests.support.tools import tool

# Bazel's own module and rules_python depend on these.
_STUBS = "rules_cc rules_java rules_license buildozer platforms protobuf zlib apple_support package_metadata"
_DO_NOTHING = "def {}(**kwargs):\n    pass\n"
_SYSTEMS = "android freebsd ios linux macos openbsd osx qnx windows"
_CPUS = "aarch64 arm x86_32 x86_64"


def _constraints(setting, values):
    declared = [f'constraint_value(name = "{value}", constraint_setting = ":{setting}")' for value in values.split()]
    return "\n".join(
        ['package(default_visibility = ["//visibility:public"])', f'constraint_setting(name = "{setting}")', *declared]
    )


# What building and testing need of those modules.
_HOST = f'["@platforms//os:linux", "@platforms//cpu:{platform.machine()}"]'
_STUB_FILES = {
    "platforms": {
        "os/BUILD": _constraints("os", _SYSTEMS),
        "cpu/BUILD": _constraints("cpu", _CPUS) + '\nalias(name = "arm64", actual = ":aarch64")',
        "host/BUILD": f'platform(name = "host", constraint_values = {_HOST}, visibility = ["//visibility:public"])',
        "host/constraints.bzl": f"HOST_CONSTRAINTS = {_HOST}",
        "host/extension.bzl": "host_platform = module_extension(lambda ctx: None)",
    },
    "package_metadata": {
        "rules/BUILD": "",
        "rules/package_metadata.bzl": '_rule = rule(lambda ctx: [], attrs = {"purl": attr.string()})\n'
        "def package_metadata(name, purl):\n    _rule(name = name, purl = purl, applicable_licenses = [])\n",
    },
    "rules_cc": {
        "cc/BUILD": "",
        "cc/cc_library.bzl": _DO_NOTHING.format("cc_library"),
        "cc/defs.bzl": _DO_NOTHING.format("cc_toolchain_suite"),
    },
    "rules_shell": {
        "shell/BUILD": "",
        "shell/sh_binary.bzl": "def sh_binary(name, srcs, **kwargs):\n    native.filegroup(name = name, srcs = srcs)",
    },
}
_WORKSPACE_STUBS = {
    "rules_cc": _STUB_FILES["rules_cc"],
    "rules_java_builtin": {
        "java/BUILD": "",
        "java/repositories.bzl": "".join(map(_DO_NOTHING.format, ["rules_java_dependencies", "rules_java_toolchains"])),
        "toolchains/BUILD": "",
        "toolchains/jdk_build_file.bzl": 'JDK_BUILD_TEMPLATE = ""',
        "toolchains/local_java_repository.bzl": _DO_NOTHING.format("local_java_repository"),
    },
}


def write_tree(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


class Bazel:
    def __init__(self, version, project, rules_python=None):
        """With the files of a rules_python this is bzlmod, and else WORKSPACE."""
        # conda-forge's wrapper would start a JVM for every command.
        self.program = tool(f"bazel-{version}", "bazel-real")
        self.project = project
        self.scratch = scratch = project.root.with_name("bazel")
        write_tree(scratch, {"downloader": "allow 127.0.0.1\nblock *\n", "registry/bazel_registry.json": "{}"})
        flag = "experimental_downloader_config" if version.startswith("7") else "downloader_config"
        libraries = f"LD_LIBRARY_PATH={self.program.parents[1] / 'lib'}"
        options = [f"--{flag}={scratch}/downloader", f"--registry=file://{scratch}/registry", "--repository_cache="]
        options += ["--lockfile_mode=off", "--noshow_progress", "--repo_env=BAZEL_DO_NOT_DETECT_CPP_TOOLCHAIN=1"]
        options += [f"--{kind}_env={libraries}" for kind in ("action", "host_action", "test")] + ["--symlink_prefix=/"]
        if rules_python:
            names = [*_STUBS.split(), "rules_proto" if version.startswith("7") else "rules_shell"]
            modules = {
                name: {"MODULE.bazel": f'module(name = "{name}")', **_STUB_FILES.get(name, {})} for name in names
            }
            for name, files in {**modules, "rules_python": rules_python}.items():
                options.append(f"--override_module={name}={write_tree(scratch / name, files)}")
            options.append("--noenable_workspace")
        else:
            options.append("--noenable_bzlmod")
            for name, files in _WORKSPACE_STUBS.items():
                options.append(f"--override_repository={name}={write_tree(scratch / name, {'WORKSPACE': '', **files})}")
        # Bazel itself, or Python, may be installed under /tmp.
        options.append("--sandbox_add_mount_pair=/tmp")
        write_tree(scratch, {"bazelrc": "".join(f"common {option}\n" for option in options)})

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self("shutdown")

    @property
    def command(self):
        """The program, with its start-up options."""
        startup = [f"--output_base={self.scratch}/out", f"--bazelrc={self.scratch}/bazelrc", "--nohome_rc"]
        startup.append(f"--output_user_root={self.program.parents[1] / 'share/bazel'}")
        return [str(self.program), *startup, "--host_jvm_args=-XX:TieredStopAtLevel=1", "--max_idle_secs=60"]

    @property
    def environment(self):
        prefix = self.program.parents[1]
        path = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
        return self.project.environment({"JAVA_HOME": str(prefix / "lib/jvm"), "PATH": path})

    def __call__(self, *arguments, ok=True):
        """Returns stdout or, for a failure, all that was printed."""
        done = subprocess.run(
            [*self.command, *arguments], cwd=self.project.root, env=self.environment, capture_output=True, text=True
        )
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        return done.stdout if ok else done.stdout + done.stderr

    def file(self, label):
        """The text of a source file in any repository."""
        return Path(self("query", "--output=location", label).partition(":1:1")[0]).read_text()
