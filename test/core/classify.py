"""Sorts the differences between a core suite's results and its expected output into kinds.

Usage: classify.py plain|packed regress|isolation SUITE_DIRECTORY OUTPUT_DIRECTORY

The unit is a statement, or a permutation of an isolation test.  Row order, plan text, refusals and
the values of system columns are recognised here; every other difference must match a line of
known.tsv.  All are written to OUTPUT_DIRECTORY/differences, and the unexplained ones are printed.
"""

import difflib
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

UNEXPLAINED = "unexplained"
REFUSALS = re.compile(
    r"tdext tables do not support (gin|brin) indexes|can be clustered only on a btree index"
)
PLAN = re.compile(
    r"^ *(QUERY PLAN|explain_\w+) *\n-+\n.*?^\(\d+ rows?\)$", re.MULTILINE | re.DOTALL
)
RULE = re.compile(r"-[-+]*")
SYSTEM_COLUMNS = {"ctid", "xmin", "xmax", "cmin", "cmax"}


@dataclass
class Step:
    """A statement and what it printed."""

    text: list[str] = field(default_factory=list)
    output: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Known:
    """A line of known.tsv."""

    test: str
    pattern: re.Pattern[str]
    kind: str


def read_lines(path: Path) -> list[str]:
    return path.read_text(errors="replace").splitlines()


def split_statements(lines: list[str], script: set[str]) -> list[Step]:
    """psql echoes its script, so a line that the script has belongs to a statement."""
    steps = [Step()]
    for line in lines:
        last = steps[-1]
        if line not in script or re.fullmatch(r"-{3,}|\s*", line):
            last.output.append(line)
        elif last.output or (last.text and re.search(r";\s*(--.*)?$|^\\", last.text[-1])):
            steps.append(Step([line]))
        else:
            last.text.append(line)
    return steps


def split_permutations(lines: list[str]) -> list[Step]:
    steps = [Step()]
    for line in lines:
        if line.startswith("starting permutation:"):
            steps.append(Step([line]))
        else:
            steps[-1].output.append(line)
    return steps


def differing(expected: list[Step], actual: list[Step]) -> Iterator[tuple[Step, Step]]:
    texts = [["\n".join(step.text) for step in steps] for steps in (expected, actual)]
    matcher = difflib.SequenceMatcher(None, texts[0], texts[1], autojunk=False)
    for _, a_first, a_end, b_first, b_end in matcher.get_opcodes():
        for a, b in zip_longest(expected[a_first:a_end], actual[b_first:b_end], fillvalue=Step()):
            if a != b:
                yield a, b


def without_plans(step: Step) -> str:
    return PLAN.sub("", "\n".join(step.output))


def only_fewer_notices(expected: Step, actual: Step) -> bool:
    """A plan may evaluate a condition more or less often, but must not show it any new value."""
    rest = [[x for x in step.output if not x.startswith("NOTICE:")] for step in (expected, actual)]
    return (
        bool(re.search(r"f_leak|snoop|EXECUTE", "\n".join(expected.text)))
        and Counter(rest[0]) == Counter(rest[1])
        and set(actual.output) <= set(expected.output)
    )


def without_system_columns(step: Step) -> Counter[tuple[str, ...]]:
    """The printed rows, less their cells under the heading of a system column."""
    rows: Counter[tuple[str, ...]] = Counter()
    hidden: set[int] = set()
    for line, below in zip_longest(step.output, step.output[1:], fillvalue=""):
        cells = [cell.strip() for cell in line.split("|")]
        if RULE.fullmatch(below):
            hidden = {i for i, cell in enumerate(cells) if cell in SYSTEM_COLUMNS}
        elif re.fullmatch(r"\(\d+ rows?\)", line):
            hidden = set()
        if not RULE.fullmatch(line):
            rows[tuple(cell for i, cell in enumerate(cells) if i not in hidden)] += 1
    return rows


def changes(expected: Step, actual: Step) -> list[str]:
    return list(difflib.unified_diff(expected.output, actual.output, n=1, lineterm=""))[2:]


def classify(test: str, expected: Step, actual: Step, known: list[Known]) -> str:
    text = "\n".join(expected.text)
    if any(REFUSALS.search(line) for line in actual.output):
        return "limit"
    if without_plans(expected) == without_plans(actual):
        return "plan text"
    added = [line for line in changes(expected, actual) if line.startswith("+")]
    for entry in known:
        if entry.test == test and entry.pattern.search("\n".join([text, *added])):
            return entry.kind
    if only_fewer_notices(expected, actual):
        return "plan text"
    ordered = re.search(r"\border\s+by\b[^()]*$", re.sub(r"--.*", "", text), re.IGNORECASE)
    if not ordered and Counter(expected.output) == Counter(actual.output):
        return "row order"
    if Counter(expected.output) != Counter(actual.output) and (
        without_system_columns(expected) == without_system_columns(actual)
    ):
        return "system column"
    return UNEXPLAINED


def read_known(mode: str) -> list[Known]:
    lines = read_lines(Path(__file__).with_name("known.tsv"))
    rows = [line.split("\t") for line in lines if line and not line.startswith("#")]
    flags = re.IGNORECASE | re.DOTALL | re.MULTILINE
    return [
        Known(test, re.compile(pattern, flags), kind)
        for test, modes, kind, pattern, _ in rows
        if modes in (mode, "both")
    ]


def compare(suite: str, source: Path, result: Path) -> list[tuple[Step, Step]]:
    """The differences from whichever variant of the expected output has the fewest."""
    script = set(read_lines(source / "sql" / f"{result.stem}.sql")) if suite == "regress" else set()

    def split(path: Path) -> list[Step]:
        lines = read_lines(path)
        return split_statements(lines, script) if script else split_permutations(lines)

    variants = [source / "expected" / result.name]
    variants += sorted((source / "expected").glob(f"{result.stem}_[0-9].out"))
    if any(variant.read_bytes() == result.read_bytes() for variant in variants):
        return []
    actual = split(result)
    return min((list(differing(split(variant), actual)) for variant in variants), key=len)


def describe(test: str, kind: str, expected: Step, actual: Step) -> str:
    text = expected.text or actual.text
    return "\n".join([f"=== {test}: {kind}", *text, *changes(expected, actual), ""])


def main() -> int:
    mode, suite, source, output = sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4])
    known = read_known(mode)
    results = sorted((output / "results").glob("*.out"))
    kinds: Counter[str] = Counter()
    identical = 0
    with (output / "differences").open("w") as report:
        for result in results:
            differences = compare(suite, source, result)
            identical += not differences
            for expected, actual in differences:
                kind = classify(result.stem, expected, actual, known)
                kinds[kind] += 1
                description = describe(result.stem, kind, expected, actual)
                report.write(description)
                if kind == UNEXPLAINED:
                    print("\n".join(description.splitlines()[:40]))
    print(f"{identical} of {len(results)} tests are identical")
    for kind, count in sorted(kinds.items()):
        print(f"{count:6} {kind}")
    return int(not results or kinds[UNEXPLAINED] > 0)


if __name__ == "__main__":
    sys.exit(main())
