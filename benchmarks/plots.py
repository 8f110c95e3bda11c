"""The manual's plots. They need matplotlib."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter


def against_diagonal(
    points: Mapping[str, Sequence[tuple[float, float]]], across: str, up: str, path: Path
) -> None:
    figure = Figure(figsize=(6, 4.5), layout="constrained")
    axes = figure.subplots()
    for (label, pairs), marker in zip(points.items(), "os^vDP*Xph", strict=False):
        axes.scatter(*zip(*pairs, strict=True), label=label, marker=marker, s=22, alpha=0.75)
    axes.set(xscale="log", yscale="log", xlabel=across, ylabel=up)
    axes.axline((10, 10), (100, 100), color="grey", linewidth=0.8, zorder=0)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(ScalarFormatter())
        axis.set_minor_formatter(NullFormatter())
    axes.legend(frameon=False, fontsize="small")
    # The same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bcast"}):
        figure.savefig(
            path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None
        )
