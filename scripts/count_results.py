"""usage: count_results.py FOLDER

Totals the NAME.xml (JUnit) and NAME.status (exit status) files of several test runs. A skip counts as a failure.
"""

import sys
from pathlib import Path
from xml.etree import ElementTree


def outcomes(status_file: Path) -> list[bool]:
    name, report = status_file.stem, status_file.with_suffix(".xml")
    passes = []
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        faults = [child for child in case if child.tag in ("failure", "error", "skipped")]
        for fault in faults:
            reason = (fault.get("message") or fault.text or "").strip().partition("\n")[0]
            print(f"{fault.tag}: {name}: {case.get('name')}: {reason}")
        passes.append(not faults)
    status = int(status_file.read_text())
    if all(passes) and (status or not passes):
        print(f"failure: {name} ended with status {status} after {len(passes)} tests")
        passes.append(False)
    return passes


if __name__ == "__main__":
    results = [passed for file in sorted(Path(sys.argv[1]).glob("*.status")) for passed in outcomes(file)]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(not results or not all(results))
