"""A quick estimate of a plan, in closed form, to compare hundreds. The report plays the kernel."""

from functools import cached_property

from bcast.dialects.matmul_types import SCALE_GROUP
from bcast.dialects.records import CubePlan
from bcast.passes.capacity import usable_ub
from bcast.passes.formula import primitives_of
from bcast.passes.matmul.footprint import Strips, heads_of, image_bytes, matmul_extent
from bcast.passes.matmul.problem import Problem, Side, Spread
from bcast.passes.vector.selection import on_registers
from bcast.support.numbers import ceil_div
from bcast.targets.costs import Cost, Section
from bcast.targets.cube_costs import CubeCosts
from bcast.targets.model import VECTOR_CORES_IN_A_GROUP


class Estimator:
    def __init__(self, problem: Problem, strips: Strips):
        self.problem, self.strips, formula = problem, strips, strips.formula
        self.ub_bytes = usable_ub(formula.func)
        ops = (op for step in formula.steps for op in primitives_of(step))
        self.instructions = [on_registers(op, problem.target).instruction for op in ops]


class Estimate:
    """In cycles. A stage overlaps the next one if the buffer between them fits twice."""

    def __init__(self, estimator: Estimator, plan: CubePlan):
        self.estimator, self.plan, self.problem = estimator, plan, estimator.problem
        self.extent = matmul_extent(self.problem, plan)
        self.model = self.extent.cost_model(self.problem.target)
        self.costs, self.memories = CubeCosts(self.model), self.problem.target.memories

    @cached_property
    def microseconds(self) -> float:
        plan, tiles = self.plan, self.extent.shares(self.problem.target.cores).trips
        copy, (first_pass, passes) = self._copies(), self._passes()
        chunks = ceil_div(max(1, self.problem.sizes[3]), plan.depth) * self.problem.is_used
        chunk = _stages(
            max(copy.hold, copy.memory), passes, 2 * self.l1_bytes <= self.memories["L1"]
        )
        held, drained, last, memory = self._results()
        # A store queues behind the copy that is under way, which is half done on average.
        held += self.problem.is_pure * copy.memory / 2
        sums = plan.heads * plan.rows * plan.columns * self.problem.product.element.bytes
        tile = _stages(chunks * chunk, held, 2 * sums <= self.memories["L0C"])
        tile = max(tile, drained, chunks * copy.memory + memory)
        first = copy.latency + first_pass + (chunks - 1) * chunk + passes + last
        return self.model.launch_us(first + (tiles - 1) * tile)

    @property
    def l1_bytes(self) -> int:
        plan = self.plan
        sides = zip(self.problem.sides, (plan.rows, plan.columns), strict=True)
        return sum(image_bytes(side, plan.heads, width, plan.depth) for side, width in sides)

    def _copies(self) -> Cost:
        plan, (_, m, n, k), costs = self.plan, self.problem.sizes, []
        depth = max(1, min(k, plan.depth))
        for side, extent, most in zip(
            self.problem.sides, (m, n), (plan.rows, plan.columns), strict=True
        ):
            width, size = max(1, min(extent, most)), side.element.size
            rows, columns, stride = (
                (depth, width, extent) if side.has_depth_first else (width, depth, k)
            )
            one = [self.costs.copy_in(size(columns), rows, size(stride))]
            one += [self.costs.copy_in(ceil_div(depth, SCALE_GROUP), width)] * side.is_scaled
            costs.append(Cost.of_sequence(one).repeated(heads_of(side, plan)))
        return Cost.of_sequence(costs)

    def _passes(self) -> tuple[int, float]:
        """The loads of the first, and all those of one chunk."""
        plan, (left, right) = self.plan, self.problem.sides
        segments = ceil_div(plan.columns, plan.segment)
        loads = self._load(left, plan.rows), self._load(right, plan.segment)
        product = self.costs.mmad(plan.rows, plan.segment, left.element.size(plan.pass_depth))
        sizes = {"L0A": plan.rows, "L0B": plan.segment}
        overlaps = all(
            2 * left.element.size(x * plan.pass_depth) <= self.memories[memory]
            for memory, x in sizes.items()
        )
        one = _stages(loads[0] + segments * loads[1], segments * product.hold, overlaps)
        return sum(loads), one * plan.heads * ceil_div(plan.depth, plan.pass_depth)

    def _load(self, side: Side, width: int) -> int:
        elements = width * self.plan.pass_depth
        scales = side.is_scaled * elements // SCALE_GROUP
        return self.costs.load(side.element.size(elements), scales).hold

    def _results(self) -> tuple[float, float, float, float]:
        """For a tile: how long it holds L0C, its pace, its time as the last, and its memory."""
        plan, problem, strips = self.plan, self.problem, self.estimator.strips
        _, m, n, _ = problem.sizes
        rows, columns = max(1, min(m, plan.strip)), max(1, min(n, plan.columns))
        widths = [output.element.bytes for output in problem.signature.outputs]
        if problem.is_pure:
            stores = (self.costs.store(columns * width, rows, n * width) for width in widths)
            store = Cost.of_sequence(stores).repeated(plan.heads)
            return store.latency, max(store.hold, store.memory), store.latency, store.memory

        rows, count = (
            ceil_div(rows, VECTOR_CORES_IN_A_GROUP),
            plan.heads * ceil_div(plan.rows, plan.strip),
        )
        over = self.costs.hand_over(rows * columns * problem.product.element.bytes).hold
        load = Cost.of_sequence(
            self.model.load(
                strips.formula.loads[value].tensor.element.size(
                    1 if s is Spread.COLUMN else columns
                ),
                rows if s in (Spread.FULL, Spread.OPEN) else 1,
            )
            for value, s in strips.spreads.items()
        )
        store = Cost.of_sequence(self.model.store(columns * w, rows, n * w) for w in widths)
        sweeps = rows * ceil_div(columns, problem.target.lanes)
        section = Section(
            self.estimator.instructions, len(strips.spreads) + len(widths) + 1, sweeps
        )
        compute = self.model.vector_function([section]).hold
        chain, memory = over + compute + store.latency, load.memory + store.memory
        versions = min(3, self.estimator.ub_bytes // strips.bytes(plan.strip, plan.columns))
        pace = max(over, compute, load.hold, store.hold, memory, (chain + load.latency) / versions)
        held = max(count * over, (count - versions) * pace + over)
        return held, count * pace, (count - 1) * pace + chain, count * memory


def _stages(first: float, second: float, overlap: bool) -> float:
    return max(first, second) if overlap else first + second
