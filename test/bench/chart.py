"""Draws a report's query times as a dot plot."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from harness import Report

STYLES = {"tdext": ("#d55e00", "o"), "DuckDB": ("#0072b2", "D"), "heap": ("#666666", "s")}


def draw(report: Report, path: Path) -> None:
    labels = list(report.series["tdext"])
    figure = Figure(figsize=(7.5, 1.2 + 0.22 * len(labels)), layout="constrained")
    axes = figure.subplots()
    for name, times in reversed(report.series.items()):
        colour, marker = STYLES[name]
        axes.scatter(
            list(times.values()), labels, label=name, color=colour, marker=marker, zorder=2
        )
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.set_xlabel("milliseconds (log scale; further left is faster)")
    axes.invert_yaxis()
    axes.grid(color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, reverse=True)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tdext"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
