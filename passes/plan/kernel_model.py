"""Models a kernel's loop on plain data, so that the planner can estimate it under any plan."""

import math
from collections.abc import Hashable
from functools import cached_property

from bcast.analysis.capacity import BufferRow, granules, usable_ub
from bcast.analysis.formula import Formula
from bcast.analysis.tiles.imaged_layout import layout_for
from bcast.analysis.tiles.tiling import Tiling
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.ub.copies import MOST_NDDMA_ELEMENTS
from bcast.passes.plan.dataflow import Dataflow
from bcast.passes.plan.tile_costs import StepTable, Tiles
from bcast.scheduling.timing import busy_cycles, loop_cycles
from bcast.targets.image_costs import MOST_NARROW_OFFSETS
from bcast.targets.model import Target
from bcast.targets.scenarios import AS_MODELLED, Scenario


class KernelModeler:
    """Builds the models of one formula, and caches the parts that several plans have in common.

    The formula's steps must stay in their order while it is in use.
    """

    def __init__(self, formula: Formula, target: Target):
        self.formula, self.target = formula, target
        self.steps = StepTable(formula, target)
        self.ub_bytes = usable_ub(formula.func)
        self.granule = math.lcm(*granules(formula, target))
        self.most_tile_elements = min(
            [
                MOST_NDDMA_ELEMENTS,
                *(MOST_NARROW_OFFSETS // len(each.parts) for each in formula.images),
            ]
        )
        """The fields of a transfer and the offsets in a table allow no larger tile."""
        self._flows: dict[Hashable, Dataflow] = {}
        self._tiles: dict[Hashable, Tiles] = {}
        self._models: dict[Hashable, KernelModel] = {}

    def model(self, tiling: Tiling, plan: Plan) -> "KernelModel":
        """Returns the model of the kernel that this tiling and this plan would give."""
        key: Hashable = tiling, plan.hoist_loads, plan.in_registers, plan.bypass
        if key not in self._tiles:
            layout = layout_for(self.formula, tiling, plan, self.target)
            self._tiles[key] = Tiles(self.steps, layout, plan)
        tiles = self._tiles[key]
        values = tiles.invariant, tiles.private, tiles.small, tiles.layout.shortcuts
        key = plan.in_place, plan.early_stores, plan.share, values
        if key not in self._flows:
            self._flows[key] = Dataflow(tiles, plan)
        if (parts := (tiles, self._flows[key], plan.versions or 1)) not in self._models:
            self._models[parts] = KernelModel(*parts)
        return self._models[parts]

    def probe(self, plan: Plan, elements: int) -> "KernelModel":
        """Returns the model of one flat tile of `elements`, which serves to size the buffers."""
        frame = (*[1] * (len(self.formula.frame) - 1), elements)
        return self.model(Tiling(frame, frame, is_probe=True), plan)


class KernelModel:
    """Predicts the buffers, the flags and the time that the later passes would give a plan."""

    def __init__(self, tiles: Tiles, dataflow: Dataflow, versions: int):
        self.tiles, self.dataflow = tiles, dataflow
        self.launch_summary = tiles.layout.launch_summary
        self.work_split = tiles.work_split
        self.most_versions = versions
        self.sizes = [0] * len(dataflow.storages)
        for value, buffer in dataflow.buffer_of.items():
            self.sizes[buffer] = max(self.sizes[buffer], tiles.bytes[value])
        self._times: dict[Scenario, float] = {}

    @property
    def buffers(self) -> int:
        """Returns the number of buffers, not counting versions."""
        return len(self.sizes) + len(self.tiles.hoisted_bytes)

    @cached_property
    def ub_bytes(self) -> int:
        """Returns the bytes of all buffers, with their versions."""
        return self.ub_bytes_with(self.most_versions)

    def ub_bytes_with(self, versions: int) -> int:
        """Returns what `ub_bytes` would be if the plan had so many versions."""
        copies = zip(self.sizes, self.dataflow.versions(versions), strict=True)
        return sum(size * count for size, count in copies) + sum(self.tiles.hoisted_bytes)

    @property
    def flags(self) -> int:
        """Returns the number of set/wait pairs in one iteration."""
        return self.dataflow.flags(self.most_versions)

    @cached_property
    def least_us(self) -> float:
        """Returns a lower bound on the modelled time, from the work of the busiest pipe."""
        model, tasks = self.dataflow.timed(self.tiles, AS_MODELLED)
        busiest = max(busy_cycles(tasks, self.work_split.iterations).values())
        latency = model.target.timing.store_latency
        return model.launch_us((busiest + latency) * self.work_split.rounds)

    def microseconds_in(self, scenario: Scenario) -> float:
        """Returns the estimated time of a launch, by simulating the loop of the busiest core."""
        if scenario not in self._times:
            model, tasks = self.dataflow.timed(self.tiles, scenario)
            _, _, rounds, iterations = self.work_split
            cycles = loop_cycles(tasks, self.dataflow.waits(self.most_versions), iterations)
            if self.tiles.formula.signature.links:
                # An iteration waits for its transfers, and ends its copies before it posts more.
                cycles += iterations * model.target.timing.load_latency
                cycles = max(cycles, iterations * model.target.timing.link_latency)
            self._times[scenario] = model.launch_us(cycles * rounds)
        return self._times[scenario]

    def rows(self, sizes: list[int]) -> list[BufferRow]:
        """Describes the buffers at these sizes, for the error that they do not fit."""
        holds: list[list[str]] = [[] for _ in sizes]
        for value, buffer in self.dataflow.buffer_of.items():
            holds[buffer].append(self.tiles.formula.name(value))
        return [BufferRow(f"b{buffer}", size, holds[buffer]) for buffer, size in enumerate(sizes)]
