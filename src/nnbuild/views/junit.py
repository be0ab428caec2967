"""Reports as JUnit XML, which CI servers show test by test."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from nnbuild.report import ClaimResult, Refused, Report

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_PROBLEMS = {"fail": "failure", "fails": "failure", "undecided": "failure", "error": "error"}


def junit(outcomes: Sequence[Report | Refused]) -> bytes:
    """A suite for each source and a case for each claim. What is undecided has not passed."""
    root = Element("testsuites", name="nnbuild")
    for outcome in outcomes:
        suite = SubElement(root, "testsuite", name=outcome.source)
        if isinstance(outcome, Refused):
            _add_case(suite, "input", "error", outcome.message)
        else:
            for claim in outcome.claims:
                _add_case(suite, claim.id, claim.verdict, _describe(claim))
            if all(claim.verdict not in _PROBLEMS for claim in outcome.claims):
                found = outcome.error or outcome.range
                _add_case(suite, "proof", outcome.verdict, "; ".join([str(found), *outcome.notes]))
    for element in (root, *root):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(name, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    return _NOT_IN_XML.sub("?", tostring(root, encoding="unicode")).encode() + b"\n"


def _add_case(suite: Element, name: str, verdict: str, detail: str) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    if verdict in _PROBLEMS:
        SubElement(case, _PROBLEMS[verdict], type=verdict, message=detail)
    else:
        SubElement(case, "system-out").text = f"{verdict}: {detail}"


def _describe(claim: ClaimResult) -> str:
    figures = {
        key: getattr(claim, key) for key in ("measured", "bound", "printed", "witness", "note")
    }
    return ", ".join(f"{key} {value}" for key, value in figures.items() if value is not None)
