"""JUnit XML, which CI systems read."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from agenarc._base.text import escape_controls
from agenarc.reports.formats import Report
from agenarc.reports.layout import by_file, failure_lines
from agenarc.reports.results import CheckResult
from agenarc.reports.suite import SuiteResult


class JUnitReport(Report):
    def render(self, result: SuiteResult) -> str:
        root = Element("testsuites", _counts(result.checks))
        for lab in result.labs:
            _add_suite(root, _xml_text(lab.id), lab.checks, lab.notes)
        for file, cases in by_file(result.cases).items():
            _add_suite(root, _xml_text(file), cases, [n for case in cases for n in case.notes])
        indent(root)
        return tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _add_suite(root: Element, name: str, checks: Sequence[CheckResult], notes: list[str]) -> None:
    suite = SubElement(root, "testsuite", _counts(checks), name=name)
    for check in checks:
        _add_case(suite, name, check)
    if notes:
        SubElement(suite, "system-out").text = _xml_text("\n".join(dict.fromkeys(notes)))


def _add_case(suite: Element, suite_name: str, check: CheckResult) -> None:
    name, seconds = _xml_text(check.title), f"{check.seconds:.3f}"
    case = SubElement(suite, "testcase", classname=suite_name, name=name, time=seconds)
    evidence = _xml_text(check.evidence)
    if check.failure:
        problem = SubElement(case, "error" if check.verdict == "error" else "failure")
        problem.set("message", evidence)
        problem.text = "\n".join(line for f in check.failures for line in failure_lines(f))
    elif check.verdict == "skipped":
        SubElement(case, "skipped", message=evidence)
    else:
        SubElement(case, "system-out").text = evidence


def _counts(checks: Sequence[CheckResult]) -> dict[str, str]:
    verdicts: list[str] = [check.verdict for check in checks]
    counted = {"failures": "failed", "errors": "error", "skipped": "skipped"}
    return {"tests": str(len(checks))} | {k: str(verdicts.count(v)) for k, v in counted.items()}


def _xml_text(text: str) -> str:
    """Escapes the control characters, most of which XML cannot hold."""
    return "\n".join(map(escape_controls, text.splitlines()))
