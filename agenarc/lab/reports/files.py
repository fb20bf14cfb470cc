"""Reports for machines."""

import json
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from agenarc.lab.results import CheckResult, RunResult
from agenarc.tape.wording import printable


def as_json(run: RunResult) -> str:
    report = {
        "verdict": run.verdict,
        "checks": [_check_json(check) for check in run.checks],
        "labs": [
            {"id": lab.id, "xp": lab.xp, "pass_code": lab.pass_code, "notes": lab.notes}
            for lab in run.labs
        ],
    }
    return json.dumps(report, indent=2) + "\n"


def _check_json(check: CheckResult) -> dict[str, Any]:
    shown = {key: getattr(check, key) for key in ("id", "title", "verdict", "evidence")}
    if check.failure:
        shown |= {key: getattr(check.failure, key) for key in ("expected", "actual", "cause")}
    return shown


def as_junit(run: RunResult) -> str:
    root = Element("testsuites", _counts(run.checks))
    for lab in run.labs:
        suite = SubElement(root, "testsuite", _counts(lab.checks), name=lab.id)
        for check in lab.checks:
            _add_case(suite, lab.id, check)
        if lab.notes:
            SubElement(suite, "system-out").text = _xml_text("\n".join(lab.notes))
    indent(root)
    return tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _add_case(suite: Element, suite_name: str, check: CheckResult) -> None:
    name, seconds = _xml_text(check.title), f"{check.seconds:.3f}"
    case = SubElement(suite, "testcase", classname=suite_name, name=name, time=seconds)
    evidence = _xml_text(check.evidence)
    if failure := check.failure:
        problem = SubElement(case, "error" if check.verdict == "error" else "failure")
        problem.set("message", evidence)
        text = f"expected: {failure.expected}\nactual: {failure.actual}\ncause: {failure.cause}"
        problem.text = _xml_text(text)
    elif check.verdict == "skipped":
        SubElement(case, "skipped", message=evidence)
    else:
        SubElement(case, "system-out").text = evidence


def _counts(checks: list[CheckResult]) -> dict[str, str]:
    verdicts = [check.verdict for check in checks]
    return {
        "tests": str(len(checks)),
        "failures": str(verdicts.count("failed")),
        "errors": str(verdicts.count("error")),
        "skipped": str(verdicts.count("skipped")),
    }


def _xml_text(text: str) -> str:
    """XML has no way to hold most control characters."""
    return "\n".join(map(printable, text.splitlines()))
