from urllib.parse import unquote

import pytest

from tests.support.packages import wheel
from tests.support.project import INPUT
from tests.support.server import Answer


@pytest.fixture
def packages(project, index):
    """`a` and `b` depend on each other. The input asks for `c`."""
    index.publish(wheel("a 1.0", "b"), wheel("b 1.0", "a", "c"), wheel("c 1.0"))
    project.write(INPUT, "c\n")


@pytest.fixture
def mirror(project, other):
    """A folder that `other` serves. Its `setting` names both."""

    class Mirror:
        folder = project.root.with_name("mirror")
        setting = f'mirrors = [{{ url = "{other.base}", upload = "{folder.as_posix()}" }}]\n'

        def path(self, package):
            return self.folder / "sha256" / package.sha256 / package.filename

        def url(self, package):
            return f"{other.base}/sha256/{package.sha256}/{package.filename}"

    def serve(request, answer):
        file = Mirror.folder / unquote(request.path).lstrip("/")
        return Answer(200, file.read_bytes()) if answer.status == 404 and file.is_file() else None

    other.intercept = serve
    return Mirror()
