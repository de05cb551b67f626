"""The licence that a package declares. It is an SPDX id or expression only if the package says so: none is guessed."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable
from email.parser import HeaderParser

from cyclonedx.model import AttachedText
from cyclonedx.model.license import DisjunctiveLicense, License, LicenseAcknowledgement, LicenseExpression
from cyclonedx.spdx import is_supported_id
from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from updater.project.config.table import Table

_DECLARED = LicenseAcknowledgement.DECLARED
_MAX_NAME_LENGTH = 200
_MAX_EXPRESSION_LENGTH = 1000
_CLASSIFIER = re.compile(r"License :: (?:.* :: )?(?!OSI Approved$)([^:]+)")
# Old releases of setuptools write the first of these for a field that is not set.
_PLACEHOLDERS = ("unknown", "none", "")


def licenses_in_metadata(headers: bytes) -> list[License]:
    """Return the licences in a wheel's METADATA or a source archive's PKG-INFO."""
    fields = HeaderParser().parsestr(headers.decode("utf-8-sig", errors="replace"))
    declared = fields.get("License-Expression") or fields.get("License", "")
    return _licenses(declared, fields.get_all("Classifier", []))


def licenses_in_project(project: Table) -> list[License]:
    """Return the licences in a [project] table. A file that it names is not read."""
    declared = project.values.get("license", "")
    text = project.table("license").string("text") if isinstance(declared, dict) else project.string("license")
    return _licenses(text, project.strings("classifiers"))


def _licenses(declared: str, classifiers: Iterable[str]) -> list[License]:
    text = inspect.cleandoc(declared.replace("\r\n", "\n")).strip()
    spdx = _as_spdx(text)
    if spdx:
        return [spdx]
    names = [found[1] for classifier in classifiers if (found := _CLASSIFIER.fullmatch(" ".join(classifier.split())))]
    is_whole_text = "\n" in text or len(text) > _MAX_NAME_LENGTH
    if is_whole_text and not names:
        return [DisjunctiveLicense(name="Unnamed license", text=AttachedText(content=text), acknowledgement=_DECLARED)]
    if not is_whole_text and text.lower() not in _PLACEHOLDERS:
        names.append(text)
    return [DisjunctiveLicense(name=name, acknowledgement=_DECLARED) for name in dict.fromkeys(names)]


def _as_spdx(text: str) -> License | None:
    if len(text) > _MAX_EXPRESSION_LENGTH:
        return None
    try:
        expression = canonicalize_license_expression(text)
    except InvalidLicenseExpression:
        return None
    # The schema lists the ids that it knows. It takes any other, such as LicenseRef-Corp, as an expression.
    if is_supported_id(expression):
        return DisjunctiveLicense(id=expression, acknowledgement=_DECLARED)
    return LicenseExpression(expression, acknowledgement=_DECLARED)
