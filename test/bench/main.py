"""Runs benchmark suites, prints their reports and, on request, records them in the manual."""

import argparse
from collections.abc import Callable
from pathlib import Path

import archive
import chart
import cluster
import fallback
import flights
import journal
import moves
import operations
import tpch
import utilities
from harness import Report, environment

QUICK: dict[str, Callable[[], Report]] = {
    "tpch": tpch.scale_1,
    "dialect": tpch.dialect,
    "flights": flights.run,
    "load": operations.load_scaling,
    "partitions": operations.partitions,
    "lookup": operations.lookup,
}
SLOW: dict[str, Callable[[], Report]] = {
    "tpch10": tpch.scale_10,
    "cluster": cluster.two_nodes,
    "cluster_lookup": operations.cluster_lookup,
    "scale": cluster.scaling,
    "fallback": fallback.run,
    "moves": moves.run,
    "utilities": utilities.run,
    "archive": archive.run,
    "journal": journal.run,
    "set": operations.set_load,
    "trickle": operations.trickle,
    "bystander": operations.bystander,
}


def record(docs: Path, name: str, report: Report) -> None:
    """Replaces what stands between the suite's markers in the manual."""
    page = docs / "benchmarks.md"
    before, marker, rest = page.read_text().partition(f"<!-- {name} -->\n")
    if not marker:
        raise SystemExit(f"{page} has no place for the suite {name}")
    page.write_text(f"{before}{marker}{report.markdown()}\n{rest[rest.index('<!-- end -->') :]}")
    if report.series:
        chart.draw(report, docs / f"{name}.svg")


def main() -> None:
    suites = QUICK | SLOW
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", type=Path, metavar="DOCS")
    parser.add_argument("suites", nargs="*", help=f"all, or any of: {' '.join(suites)}")
    arguments = parser.parse_args()
    names = list(suites) if arguments.suites == ["all"] else arguments.suites or list(QUICK)
    if unknown := set(names) - set(suites):
        parser.error(f"no such suite: {' '.join(unknown)}")

    for name, suite in [("environment", environment), *((name, suites[name]) for name in names)]:
        print(f"\n## {name}\n", flush=True)
        report = suite()
        print(report.markdown(), flush=True)
        if arguments.record:
            record(arguments.record, name, report)


if __name__ == "__main__":
    main()
