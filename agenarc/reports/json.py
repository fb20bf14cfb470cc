"""Reports for machines."""

import json
from dataclasses import asdict
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from agenarc._base.text import escape_controls
from agenarc.reports.layout import by_file, failure_lines
from agenarc.reports.results import CheckResult, Failure, SuiteResult


def as_json(run: SuiteResult) -> str:
    report: dict[str, Any] = {
        "verdict": run.verdict,
        "checks": [_check_json(check) for check in run.checks],
        "labs": [
            {"id": lab.id, "xp": lab.xp, "pass_code": lab.pass_code, "notes": lab.notes}
            for lab in run.labs
        ],
    }
    if run.cases:
        report |= {"score": run.score, "notes": run.notes}
    if run.comparison:
        report["baseline"] = asdict(run.comparison)
    return json.dumps(report, indent=2) + "\n"


def _check_json(check: CheckResult) -> dict[str, Any]:
    shown = {key: getattr(check, key) for key in ("id", "title", "verdict", "evidence")}
    if check.failure:
        shown |= _failure_json(check.failure)
    if case := check.case:
        shown |= {
            "calls": case.calls,
            "tokens": case.tokens,
            "model_graded": case.model_graded,
            "failures": [_failure_json(failure) for failure in check.failures],
            "transcript": [line._asdict() for line in case.transcript],
            "sweep": [cell._asdict() for cell in case.cells],
        }
    return shown


def _failure_json(failure: Failure) -> dict[str, str]:
    return {"expected": failure.expected, "actual": failure.actual, "cause": failure.cause}


def as_junit(run: SuiteResult) -> str:
    root = Element("testsuites", _counts(run.checks))
    suites = [(lab.id, lab.checks, lab.notes) for lab in run.labs] + [
        (file, cases, [note for case in cases for note in case.detail.notes])
        for file, cases in by_file(run.cases).items()
    ]
    for name, checks, notes in suites:
        suite = SubElement(root, "testsuite", _counts(checks), name=_xml_text(name))
        for check in checks:
            _add_case(suite, _xml_text(name), check)
        if notes:
            SubElement(suite, "system-out").text = _xml_text("\n".join(dict.fromkeys(notes)))
    indent(root)
    return tostring(root, encoding="unicode", xml_declaration=True) + "\n"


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
    return "\n".join(map(escape_controls, text.splitlines()))
