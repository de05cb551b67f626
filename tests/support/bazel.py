"""Real Bazel, allowed to reach loopback only."""

import os
import subprocess
from pathlib import Path

from tests.support.tools import tool

# Bazel's own module depends on these.
_STUBS = "rules_cc rules_java rules_license buildozer platforms protobuf zlib apple_support"


def write_tree(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


class Bazel:
    def __init__(self, version, project, rules_python=None):
        """With the files of a rules_python this is bzlmod, and else WORKSPACE."""
        self.program, self.project = tool(f"bazel-{version}", "bazel"), project
        self.scratch = scratch = project.root.with_name("bazel")
        write_tree(scratch, {"downloader": "allow 127.0.0.1\nblock *\n", "registry/bazel_registry.json": "{}"})
        flag = "experimental_downloader_config" if version.startswith("7") else "downloader_config"
        libraries = f"LD_LIBRARY_PATH={self.program.parents[1] / 'lib'}"
        options = [f"--{flag}={scratch}/downloader", f"--registry=file://{scratch}/registry", "--repository_cache="]
        options += ["--lockfile_mode=off", "--noshow_progress", "--repo_env=BAZEL_DO_NOT_DETECT_CPP_TOOLCHAIN=1"]
        options += [f"--{kind}_env={libraries}" for kind in ("action", "host_action", "test")] + ["--symlink_prefix=/"]
        if rules_python:
            names = [*_STUBS.split(), "rules_proto" if version.startswith("7") else "rules_shell"]
            modules = {name: {"MODULE.bazel": f'module(name = "{name}")'} for name in names}
            for name, files in {**modules, "rules_python": rules_python}.items():
                options.append(f"--override_module={name}={write_tree(scratch / name, files)}")
        else:
            files = {"WORKSPACE": "", "cc/BUILD": "", "cc/defs.bzl": "def cc_toolchain_suite(**kwargs):\n    pass\n"}
            options += ["--noenable_bzlmod", f"--override_repository=rules_cc={write_tree(scratch / 'cc', files)}"]
            # Bazel itself, or Python, may be installed under /tmp.
            options.append("--noincompatible_sandbox_hermetic_tmp")
        write_tree(scratch, {"bazelrc": "".join(f"common {option}\n" for option in options)})

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self("shutdown")

    def __call__(self, *arguments, ok=True):
        """Returns stdout or, for a failure, all that was printed."""
        startup = [f"--output_base={self.scratch}/out", f"--bazelrc={self.scratch}/bazelrc", "--nohome_rc"]
        startup += ["--host_jvm_args=-XX:TieredStopAtLevel=1", "--max_idle_secs=60"]
        prefix = self.program.parents[1]
        path = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
        env = self.project.environment({"JAVA_HOME": str(prefix / "lib/jvm"), "PATH": path})
        done = subprocess.run(
            [self.program, *startup, *arguments], cwd=self.project.root, env=env, capture_output=True, text=True
        )
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        return done.stdout if ok else done.stdout + done.stderr

    def file(self, label):
        """The text of a source file in any repository."""
        return Path(self("query", "--output=location", label).partition(":1:1")[0]).read_text()
