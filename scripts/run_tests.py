"""Runs the C++ tests and the Python tests of a build folder side by side, and ends with the counts of both."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "skipped" if case.find("skipped") is not None or case.get("status") == "notrun" else "passed"


def run_suite(command: list[str], report_option: str) -> Counter[str]:
    """Counts the outcomes in the JUnit report that `report_option` makes the command write."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        status = subprocess.run([*command, f"{report_option}{report}"], check=False).returncode
        counts = Counter(map(outcome, ElementTree.parse(report).iter("testcase") if report.exists() else []))
    if not counts["failed"] and (status != 0 or not counts["passed"]):
        print(f"{command[0]} crashed or ran no test (status {status})", file=sys.stderr)
        counts["failed"] = 1
    return counts


def run_cpp_suites(build: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for program in ("tests/weft_tests", "tests/stress/weft_stress"):
        counts += run_suite([str(build / program), "--gtest_brief=1"], "--gtest_output=xml:")
    return counts


def summary(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "failed", "skipped"))


def main(build: Path) -> int:
    # weft finds the vendors' libraries in the active environment.
    os.environ.update(WEFT_BUILD_DIR=str(build), VIRTUAL_ENV=sys.prefix)
    with ThreadPoolExecutor() as beside:
        running = beside.submit(run_cpp_suites, build)
        python = run_suite([sys.executable, "-m", "pytest"], "--junitxml=")
    cpp = running.result()
    print(f"\nC++ tests: {summary(cpp)}\nPython tests: {summary(python)}\n{summary(cpp + python)}")
    return 1 if (cpp + python)["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
