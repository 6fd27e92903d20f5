"""Adds up JUnit XML reports, and prints "N passed, N failed"."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def main() -> None:
    counts = Counter(
        outcome(case)
        for report in Path(sys.argv[1]).rglob("*.xml")
        for case in ElementTree.parse(report).iter("testcase")
    )
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")


if __name__ == "__main__":
    main()
