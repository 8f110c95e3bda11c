"""The timing model against the published figures that it does not take as parameters."""

import pytest

from bcast.scheduling.timing import TimedTask, TimedWait, loop_cycles
from bcast.targets import banks
from bcast.targets.costs import Cost, CostModel, Section, Traffic, memory_us
from bcast.targets.load import load_target
from bcast.targets.model import Level, Pipe

TARGET, A2 = load_target("ascend950"), load_target("ascend910b")
MB = 10**6


def issued(*primitives):
    return [TARGET.rows(Level.REGISTER, each, "f32")[0] for each in primitives]


GELU = issued("mul", "mul", "mul", "add", "mul", "exp", "add", "div")
AFTER_GELU = issued("add", "mul", "mul", "add", "exp")


@pytest.mark.parametrize(
    ("loops", "measured_us"),
    [([GELU], 66.3), ([GELU + AFTER_GELU], 125.2), ([GELU, AFTER_GELU], 97.2)],
)
def test_vector_functions_of_the_vendors_gelu_samples(loops, measured_us):
    model = CostModel(TARGET)
    tile = model.vector_function(Section(loop, 2, 8192 // 64, len(loop)) for loop in loops)
    assert model.microseconds(tile.hold * 128) == pytest.approx(measured_us, rel=0.16)


@pytest.mark.parametrize(
    ("traffic", "measured_us"),
    [
        (Traffic(read=302 * MB, reread=906 * MB), 355.0),
        (Traffic(read=268 * MB, written=134 * MB), 247.7),
        (Traffic(read=268 * MB, written=134 * MB, bypassed=268 * MB), 182.0),
    ],
)
def test_memory_in_the_vendors_samples(traffic, measured_us):
    assert sum(memory_us(TARGET, traffic)) == pytest.approx(measured_us, rel=0.1)


@pytest.mark.parametrize(
    ("rows", "columns", "inner_broadcast", "outer_broadcast", "with_gaps"),
    [(64, 128, 1603, 1686, 3302), (1024, 8, 1834, 1947, 8242), (4096, 2, 2575, 2903, 24047)],
)
def test_nddma_agrees_with_the_model_that_it_simplifies(
    rows, columns, inner_broadcast, outer_broadcast, with_gaps
):
    def cycles(row_stride, stride):
        return CostModel(TARGET).box([(rows, row_stride), (columns, stride)], 4).latency

    assert cycles(1, 0) == pytest.approx(inner_broadcast, rel=0.1)
    assert cycles(0, 1) == pytest.approx(outer_broadcast, rel=0.1)
    assert cycles(4096, 1) == pytest.approx(with_gaps, rel=0.1)


@pytest.mark.parametrize(
    ("traffic", "measured_us"),
    [
        (Traffic(read=302 * MB), 202.7),
        (Traffic(read=302 * MB, reread=906 * MB), 354.6),
        (Traffic(read=268 * MB, written=134 * MB), 257.6),
        (Traffic(read=268 * MB, written=134 * MB, bypassed=268 * MB), 185.2),
    ],
)
def test_the_910bs_memory_in_samples_that_it_was_not_fitted_on(traffic, measured_us):
    assert sum(memory_us(A2, traffic)) == pytest.approx(measured_us, rel=0.1)


def test_an_add_on_the_910b_lies_midway_between_the_best_and_the_worst_banks():
    model, add = CostModel(A2), A2.rows(Level.TENSOR, "add", "f32")[0]
    tile = model.with_barriers(model.instruction(add, 3, 128 * 64), 1)
    tiles = 8192 * 8192 / 48 / (128 * 128)
    assert model.microseconds(tile.hold * tiles) == pytest.approx((6.954 + 12.846) / 2, rel=0.02)


def test_unaligned_rows_slow_the_910b():
    model = CostModel(A2, Traffic(read=302 * MB), busy_cores=48)
    aligned, unaligned = (model.load(2048, 64, 2 * width).memory for width in (12288, 12287))
    assert unaligned / aligned == pytest.approx(259.0 / 202.7, rel=0.01)
    assert model.load(64 * 2048 - 2).memory <= aligned


def test_a_long_chain_costs_what_the_vendor_measured():
    chain = Section(GELU + AFTER_GELU, 2, 8192 // 64, depth=13)
    model = CostModel(TARGET)
    assert model.microseconds(model.vector_function([chain]).hold * 128) == pytest.approx(
        125.2, rel=0.01
    )


@pytest.mark.parametrize(
    ("target", "measured_us"),
    [(TARGET, (881.13, 205.99, 185.66, 189.16)), (A2, (548.16, 220.77, 202.66, 259.05))],
    ids=["950", "910b"],
)
def test_copies_of_four_shapes_in_the_vendors_sample(target, measured_us):
    model = CostModel(target, Traffic(read=302 * MB), busy_cores=target.cores)
    copies = (128, 1, 24576), (128, 64, 24576), (2048, 64, 24576), (2048, 64, 24574)
    per_byte = [model.load(*each).memory / (each[0] * each[1]) for each in copies]
    expected = [us / measured_us[2] for us in measured_us]
    assert [each / per_byte[2] for each in per_byte] == pytest.approx(expected, rel=0.02)


def test_a_copy_that_starts_within_a_line_costs_a_further_one():
    model = CostModel(A2, Traffic(read=302 * MB), busy_cores=48)
    assert model.load(8192 - 32).memory > model.load(8192).memory * 1.05


def test_only_reads_that_cores_share_are_slowed():
    shared, own = (CostModel(A2, Traffic(reread=302 * MB), shares_reads=s) for s in (True, False))
    assert shared.memory_us / own.memory_us == pytest.approx(474.7 / 307.4, rel=0.01)


@pytest.mark.parametrize(
    ("sources", "result", "measured"),
    [
        ([0, 0x10100], 0x20000, 2390),
        ([0, 0x4000], 0x10000, 4167),
        ([0, 0x10000], 0x14100, 4167),
        ([0, 0x10100], 0x4000, 2389),
        ([0, 0x10100], 0x4020, 3751),
        ([0, 0x10100], 0x10100, 2390),
    ],
)
def test_the_vendors_cases_of_conflicts_in_banks(sources, result, measured):
    assert banks.access_cycles(sources, result, A2) == pytest.approx(measured / 2390, rel=0.15)


def test_the_sources_of_each_instruction_get_opposite_halves_if_they_can():
    upper = banks.upper_half({("a", "b"): 4, ("b", "c"): 4, ("c", "d"): -1, ("a", "a"): 4})
    assert upper in ({"b"}, {"a", "c", "d"})


def test_the_scalar_unit_holds_up_only_short_calls():
    model = CostModel(A2)
    assert model.vector_work(100, calls=100).hold == 100 * A2.timing.call_cycles
    assert model.vector_work(1000, calls=100).hold == 1000 + 100 * A2.timing.vector_start_cycles


LOAD, COMPUTE, STORE = Cost(150, 50, 100), Cost(30, 30), Cost(60, 40, 40)


def three_stages(versions, trip_count, first_load=None):
    tasks = [
        TimedTask(Pipe.MTE2, LOAD, first_cost=first_load),
        TimedTask(Pipe.V, COMPUTE),
        TimedTask(Pipe.MTE3, STORE),
    ]
    return loop_cycles(
        tasks, [TimedWait(0, 1, 0), TimedWait(1, 2, 0), TimedWait(2, 0, versions)], trip_count
    )


@pytest.mark.parametrize("trip_count", [0, 1, 5, 1000])
def test_one_version_runs_the_tasks_one_after_another(trip_count):
    assert three_stages(1, trip_count) == trip_count * (150 + 30 + 60)


def test_overlap_gains_no_more_than_memory_allows():
    assert three_stages(3, 2000) - three_stages(3, 1000) == 1000 * (100 + 40)


def test_the_first_iteration_may_cost_more():
    assert three_stages(1, 100, Cost(650, 550, 100)) == three_stages(1, 100) + 500


def adding_halves_us(elements, versions):
    total = 8192 * 8192
    model = CostModel(TARGET, Traffic(read=4 * total, written=2 * total), busy_cores=64)
    add = TARGET.rows(Level.TENSOR, "add", "f32")[0]
    tasks = [
        TimedTask(Pipe.MTE2, model.load(2 * elements).repeated(2)),
        TimedTask(Pipe.V, model.instruction(add, 3, elements // 2)),
        TimedTask(Pipe.MTE3, model.store(2 * elements)),
    ]
    waits = [
        TimedWait(0, 1, 0),
        TimedWait(1, 2, 0),
        TimedWait(1, 0, versions),
        TimedWait(2, 1, versions),
    ]
    cycles = loop_cycles(tasks, waits, round(total / 64 / elements))
    return model.launch_us(cycles)


def test_tile_sizes_in_the_vendors_sample_of_adding_halves():
    double_buffered = adding_halves_us(21760, 2)
    assert double_buffered == pytest.approx(247.7, rel=0.12)
    # The memory's rate sets that time, so the effects of the tile are taken relative to it.
    assert adding_halves_us(21760, 1) / double_buffered == pytest.approx(251.7 / 247.7, rel=0.03)
    assert adding_halves_us(4096, 1) / double_buffered == pytest.approx(310.5 / 247.7, rel=0.12)
    assert adding_halves_us(4096, 1) == pytest.approx(310.5, rel=0.03)


@pytest.mark.parametrize(("elements", "measured_us"), [(4096, 15.465), (21760, 11.121)])
def test_the_vector_time_in_that_sample(elements, measured_us):
    model, add = CostModel(TARGET), TARGET.rows(Level.TENSOR, "add", "f32")[0]
    cycles = model.instruction(add, 3, elements // 2).hold * 8192 * 8192 / 64 / elements
    assert model.microseconds(cycles) == pytest.approx(measured_us, rel=0.07)
