"""Writes the page of `bcast explain --html`, which needs no network and no script."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from bcast.compiler.pictures.buffer_figures import lifetimes_figure, memory_figure
from bcast.compiler.pictures.dataflow import dataflow
from bcast.compiler.pictures.dataflow_figure import dataflow_figure
from bcast.compiler.pictures.estimate_figure import estimate_figure
from bcast.compiler.pictures.markup import Content, microseconds, tag
from bcast.compiler.pictures.timeline import timeline
from bcast.compiler.pictures.timeline_figure import timeline_figure
from bcast.compiler.report.analysis import Analysis
from bcast.compiler.report.figures import Report, lower_bounds
from bcast.compiler.report.sections.kernels import why_several
from bcast.compiler.report.sections.terms import PIPE_MEANINGS
from bcast.compiler.report.sections.timing import NO_ESTIMATE
from bcast.dialects.utils.locations import location_of
from bcast.shapes import show
from bcast.support.tables import counted

_MOST_NODES = 300
_MOST_JOBS, _MOST_TILES = 100, 6
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def page(analysis: Analysis, report: Report, explanation: str, ascendc: str) -> str:
    """Returns the HTML with all the figures, the text of `explain` and the kernel."""
    title = f"{report['op']} on {report['target']}"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Path(__file__).with_name("page.css").read_text(encoding="utf-8")),
    )
    body = tag(
        "main",
        tag("h1", report["op"], tag("span", f" on {report['target']}")),
        tag("p", _signature(analysis), class_="signature"),
        tag("p", " ".join(_about(analysis))),
        tag("dl", (tag("div", tag("dt", k), tag("dd", v)) for k, v in _facts(analysis, report))),
        _of_call(analysis, report),
        _section(
            "Reasoning",
            "This is what bcast explain prints. It ends with the terms.",
            tag("pre", explanation),
        ),
        _section("Kernel", "This is the .asc file.", tag("pre", ascendc)),
    )
    root = tag("html", head, tag("body", body), lang="en")
    return f"<!DOCTYPE html>\n{tostring(root, encoding='unicode', method='html')}\n"


def _of_call(analysis: Analysis, report: Report) -> Iterator[Element]:
    """Yields the estimate, and the pictures of each kernel."""
    if len(described := analysis.in_turn) == 1:
        first, *others = _of_kernel(analysis)
        yield from (first, _estimate(analysis, report), *others)
        return
    yield _estimate(analysis, report)
    for number, each in enumerate(described, 1):
        writes = ", ".join(report["kernels"][number - 1]["writes"])
        heading = f"Kernel {number} of {len(described)}: {each.name}"
        yield tag("h2", heading, tag("span", f" writes {writes}"), class_="kernel")
        for section in _of_kernel(each):
            section.set("id", f"{section.get('id')}-{number}")
            yield section


def _of_kernel(analysis: Analysis) -> list[Element]:
    return [
        _timeline(analysis),
        _dataflow(analysis),
        _section(
            "Buffer lifetimes",
            "Each bar is a value in a buffer, in the colour of the pipe that writes it.",
            lifetimes_figure(analysis),
        ),
        _section(
            "Memory map",
            "Each buffer lies at its address. Iterations take its versions in turn, and two "
            "versions are double buffering.",
            memory_figure(analysis),
        ),
    ]


def _section(title: str, caption: Content, picture: Element | None = None) -> Element:
    frame = None if picture is None else tag("div", picture, class_="frame", tabindex=0)
    return tag("section", tag("h2", title), tag("p", caption), frame, id=title.split()[0].lower())


def _signature(analysis: Analysis) -> Iterator[Element]:
    of = analysis.launch.whole
    for keyword, parameters in (
        ("in", of.given_inputs),
        ("attr", of.given_attrs),
        ("out", of.outputs),
    ):
        if parameters:
            yield tag("span", tag("b", keyword), " ", ", ".join(each.name for each in parameters))


def _about(analysis: Analysis) -> Iterator[str]:
    if (place := location_of(analysis.kernel)) is not None:
        yield f"From {place.file}."
    if len(analysis.in_turn) > 1:
        yield from why_several(analysis)
    elif analysis.kernel_count > 1:
        name = analysis.kernel.sym_name.data
        yield f"This is one of its {analysis.kernel_count} kernels, {name}."
    yield "Times are estimates from a model: nothing here has run on an NPU."
    yield "GM is global memory, and UB is the unified buffer, a vector core's own memory."


def _facts(analysis: Analysis, report: Report) -> Iterator[tuple[str, str]]:
    if (estimate := report["estimate_us"]) is not None:
        name, bound = max(lower_bounds(report).items(), key=lambda each: each[1])
        yield "estimate", microseconds(estimate)
        yield "if the model errs", " to ".join(map(microseconds, report["estimate_range_us"] or ()))
        yield f"the {name} bound", f"{estimate / bound:.2f}\N{MULTIPLICATION SIGN}"
        yield "largest part", str(report["bound_by"])
    if len(analysis.in_turn) > 1:
        yield "kernels", str(len(analysis.in_turn))
        return
    yield "frame", "found at launch" if report["frame"] is None else show(report["frame"])
    if report["tiles"] is None:
        yield "largest tile", counted(report["tile_elems"], "element")
    else:
        tiles = f"tile; {report['tiles']:,} of them on {counted(report['cores'] or 1, 'core')}"
        yield tiles, show(analysis.launch_summary.tile)
    yield "flag pairs", str(report["flag_pairs"])


def _timeline(analysis: Analysis) -> Element:
    simulated = timeline(analysis, _MOST_JOBS, _MOST_TILES)
    if not simulated.spans:
        return _section("Timeline", simulated.scope)
    keys = {
        "busy": "the pipe is busy",
        "flight": "the result is on its way",
        "ready": "flag: the data is ready",
        "freed": "flag: the buffer is free",
    }
    legend = (tag("span", tag("i", class_=kind), meaning) for kind, meaning in keys.items())
    pipes = dict.fromkeys(lane.pipe for lane in simulated.lanes)
    meanings = (f" {each.value} is {PIPE_MEANINGS[each]}." for each in pipes)
    caption = (
        simulated.scope,
        " The numbers count tiles.",
        meanings,
        tag("span", legend, class_="legend"),
    )
    return _section("Timeline", caption, timeline_figure(simulated))


def _estimate(analysis: Analysis, report: Report) -> Element:
    if report["estimate_us"] is None:
        return _section("Estimate", NO_ESTIMATE)
    caption = (
        "No kernel can beat a bound. Memory and the busiest core's pipes work at the same time."
    )
    caption += " The link's rate is a guess." * (report["link_us"] is not None)
    return _section("Estimate", caption, estimate_figure(analysis, report))


def _dataflow(analysis: Analysis) -> Element:
    if not (nodes := dataflow(analysis, _MOST_NODES)):
        return _section("Dataflow", "The loop has no work.")
    caption = "This is the work on one tile."
    if any(node.group is not None for node in nodes):
        caption += " Inside a dashed box, values stay in registers."
    if len(nodes) > _MOST_NODES:
        caption += f" These are the first {_MOST_NODES} of {len(nodes)} steps."
    return _section("Dataflow", caption, dataflow_figure(nodes[:_MOST_NODES]))
