"""Gives every value its tile access, under a plan that moves its operands as images.

All vector work is then flat. A tile that has a piece of the last axis keeps the full length of that
piece as its pitch, so that every tile has the same layout in UB.
"""

from functools import cached_property

from bcast.analysis.formula import Formula, Work
from bcast.analysis.images import Image, ImageStep
from bcast.analysis.tiles.access import TileAccess
from bcast.analysis.tiles.image import ImageLayout, lay_out, typical_room
from bcast.analysis.tiles.layout import TileLayout, row_multiple
from bcast.analysis.tiles.numbers import Integers
from bcast.analysis.tiles.tiling import Tiling
from bcast.analysis.vector.loop_nest import Varies
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.candidates import LoadTechnique
from bcast.shapes import Shape
from bcast.shapes.signature import Output
from bcast.support.numbers import round_up
from bcast.targets.costs import Cost, CostModel
from bcast.targets.image_costs import MOST_NARROW_OFFSETS, PartMove
from bcast.targets.model import Target
from bcast.targets.transfers import Transfer


def layout_for(formula: Formula, tiling: Tiling, plan: Plan, target: Target) -> TileLayout:
    """Returns the layout of a formula, with its images if it has any."""
    return (ImagedLayout if formula.images else TileLayout)(formula, tiling, plan, target)


class ImagedLayout(TileLayout):
    """This is the layout of a formula whose operands are each dense, or a part of an image."""

    def box_of(self, image: Image) -> tuple[Shape, Shape]:
        """Returns the shape of a full image and its strides in GM, both with the parts first."""
        parts = len(image.parts)
        if self._is_typical:
            return (parts, self.tiling.elements), (1, parts)
        accesses = list(map(self.formula.access_of, image.operands[:2]))
        spacing = accesses[-1].offset - accesses[0].offset
        return (parts, *self.tiling.tile), (spacing, *accesses[0].strides)

    @cached_property
    def images(self) -> dict[int, ImageLayout[int]]:
        """Returns the layout of each image, by its value."""
        found = {}
        for image in self.formula.images:
            layout = lay_out(Integers(), image, *self.box_of(image), self.target)
            if self._is_typical:
                layout = layout._replace(
                    room=typical_room(image, self.tiling.elements, self.target)
                )
            found[image.value] = layout
        return found

    def access(self, value: int) -> TileAccess:
        return self._accesses.get(value) or self.dense(value)

    def stored(self, value: int, output: Output) -> TileAccess:
        return self._accesses[value] if value in self.images else self.dense(value)

    def pitch(self, value: int) -> int:
        return self.tiling.columns

    @property
    def loops_over_rows(self) -> bool:
        return False

    def varies(self, value: int) -> Varies:
        return Varies.BY_TILE | Varies.BY_LANE

    def move_cost(self, step: Work, model: CostModel) -> Cost:
        assert isinstance(step, ImageStep)
        image, layout = step.image, self.images[step.image.value]
        move = PartMove.of(self.box_of(image)[0], layout.steps, image.element.bytes)
        if step.fills_table:
            return move.table_cost(model)
        if self.target.register_chains:
            return move.cost_by_offsets(model)
        return move.cost_by_blocks(layout.slice, model)

    @cached_property
    def invariant(self) -> frozenset[int]:
        hoisted = (part for each in self._hoisted for part in each.parts)
        return frozenset((*hoisted, *self.formula.tables))

    @cached_property
    def unused_scratch(self) -> frozenset[int]:
        unused = (each for each in self.formula.images if not self.images[each.value].room.scratch)
        return frozenset(each.aid for each in unused) - self.formula.tables

    @property
    def is_possible(self) -> bool:
        """Tells whether copies can move the dense operands, and offsets can reach the parts."""
        formula, tiling, target = self.formula, self.tiling, self.target
        if tiling.by_rows and tiling.columns % row_multiple(formula, target):
            return False
        if not self._is_typical and any(map(self._passes_over_a_cut, formula.images)):
            return False
        return all(
            self.images[each.value].room.image <= MOST_NARROW_OFFSETS
            for each in formula.images
            if each.aid in formula.tables and formula.element_bytes[each.aid] == 2
        )

    @cached_property
    def techniques(self) -> tuple[LoadTechnique, ...]:
        is_grouped = self.tiling.groups > 1
        hoisted = LoadTechnique.HOISTED_IN_GROUPS if is_grouped else LoadTechnique.HOISTED
        techniques = {
            LoadTechnique.IMAGES: True,
            hoisted: bool(self._hoisted),
            LoadTechnique.BYPASS_L2: bool(self.bypassing),
        }
        return tuple(technique for technique, is_used in techniques.items() if is_used)

    def _passes_over_a_cut(self, image: Image) -> bool:
        """Tells whether a run takes the rest of a split axis for a gap. Tails would load it."""
        shape, layout = self.box_of(image)[0], self.images[image.value]
        axes = zip(shape, (len(image.parts), *self.tiling.frame), layout.steps, strict=True)
        in_run = [(size, extent, step) for size, extent, step in axes if step < layout.pitch]
        widest = max((step for size, _, step in in_run if size > 1), default=0)
        return any(size < extent and 0 < extent * step <= widest for size, extent, step in in_run)

    def _input(self, value: int) -> TileAccess:
        return self.access(value)

    @cached_property
    def _hoisted(self) -> list[Image]:
        """Returns the images whose parts are loop-invariant, and stay in their buffers."""
        formula = self.formula
        return [
            each
            for each in formula.images
            if self.plan.hoist_loads and not each.is_stored and not self._is_typical
            if formula.overwritten.isdisjoint(each.parts)
            and formula.stores.keys().isdisjoint(each.parts)
            if not self._by_tile(formula.loads[each.value].strides, may_keep=True)
        ]

    @cached_property
    def _accesses(self) -> dict[int, TileAccess]:
        """Returns the accesses of the images, of their parts, and of their tables or scratch."""
        found: dict[int, TileAccess] = {}
        for image in self.formula.images:
            (steps, pitch, _, room), (shape, strides) = self.images[image.value], self.box_of(image)
            width = image.element.bytes
            varies = Varies.BY_LANE if image in self._hoisted else Varies.BY_LANE | Varies.BY_TILE
            transfer = Transfer.of_image(shape, strides, steps, pitch, width)
            rows, columns = transfer.row_count, transfer.axes[-1].size
            in_frame = self.dense(image.value).strides if self._is_typical else strides[1:]
            found[image.value] = TileAccess(
                in_frame, varies, rows, columns, pitch, transfer, len(image.parts), room.image
            )
            if image.aid in self.formula.tables:
                found[image.aid] = TileAccess.contiguous((), width, room.part, Varies(0))
            else:
                found[image.aid] = TileAccess.contiguous((), width, max(1, room.scratch), varies)
            for part in image.parts:
                known = found.get(part) or self.dense(part)
                # Copies of blocks fill a part's last block.
                least = max(known.room, round_up(room.part, self.target.block_bytes // width))
                own = known.varies if image.is_stored else varies
                found[part] = known._replace(varies=own, room=least)
        return found
