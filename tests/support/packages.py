"""Small but real wheels and source archives."""

import base64
import gzip
import hashlib
import io
import tarfile
import zipfile
from dataclasses import dataclass

from packaging.utils import canonicalize_name

MANYLINUX = "manylinux_2_17_x86_64"


@dataclass
class Package:
    name: str
    filename: str
    data: bytes
    metadata: str
    requires_python: str | None = None
    yanked: bool | str = False
    uploaded: str | None = "2020-06-01T00:00:00Z"

    @property
    def sha256(self):
        return hashlib.sha256(self.data).hexdigest()


def core_metadata(name, version, requires=(), extras=(), requires_python=None, spec="2.4", more=""):
    fields = [("Metadata-Version", spec), ("Name", name), ("Version", version)]
    if requires_python:
        fields.append(("Requires-Python", requires_python))
    fields += [("Provides-Extra", extra) for extra in extras]
    fields += [("Requires-Dist", requirement) for requirement in requires]
    return "".join(f"{key}: {value}\n" for key, value in fields) + more


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def zip_of(members, executable=()):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for path, content in members.items():
            member = zipfile.ZipInfo(path)
            if path in executable:
                member.external_attr = 0o100755 << 16
            archive.writestr(member, content)
    return out.getvalue()


def tar_of(members):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for path, content in members.items():
            member = tarfile.TarInfo(path)
            member.size = len(as_bytes(content))
            archive.addfile(member, io.BytesIO(as_bytes(content)))
    return gzip.compress(out.getvalue(), mtime=0)


def wheel(
    pin, *requires, tag="py3-none-any", extras=(), requires_python=None, files=None, executable=(), fields="", **listing
):
    """`wheel("app 1.0", "lib>=2")`. `fields` are more lines of its metadata."""
    name, version = pin.split()
    stem = canonicalize_name(name).replace("-", "_")
    info = f"{stem}-{version}.dist-info"
    metadata = core_metadata(name, version, requires, extras, requires_python, more=fields)
    members = dict(files or {f"{stem}/__init__.py": ""})
    members[f"{info}/METADATA"] = metadata
    members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: {str(tag.endswith('any')).lower()}\nTag: {tag}\n"
    record = ""
    for path, content in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(as_bytes(content)).digest()).rstrip(b"=").decode()
        record += f"{path},sha256={digest},{len(as_bytes(content))}\n"
    members[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n"
    filename = f"{stem}-{version}-{tag}.whl"
    return Package(canonicalize_name(name), filename, zip_of(members, executable), metadata, requires_python, **listing)


def native(pin, pythons, *requires, platform=MANYLINUX, **more):
    """One wheel for each of the ABIs in `pythons`, such as "311 312 314t"."""
    tags = [f"cp{python.rstrip('t')}-cp{python}-{platform}" for python in pythons.split()]
    return [wheel(pin, *requires, tag=tag, **more) for tag in tags]


def sdist(pin, *requires, files=None, **listing):
    """Its metadata is static unless `files` brings a build backend."""
    name, version = pin.split()
    stem = f"{canonicalize_name(name).replace('-', '_')}-{version}"
    metadata = core_metadata(name, version, requires, spec="2.1" if files else "2.4")
    members = {f"{stem}/{path}": content for path, content in {"PKG-INFO": metadata, **(files or {})}.items()}
    return Package(canonicalize_name(name), f"{stem}.tar.gz", tar_of(members), metadata, **listing)
