"""Cores that share NumPy calls keep their own data, faults and order."""

import re

import numpy as np
import pytest
from helpers.samples import PRESETS, failures, formula
from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType
from xdsl.rewriter import InsertPoint, Rewriter

from bcast.compiler import compile
from bcast.compiler.kernel import run_and_judge
from bcast.dialects import pipe, ub
from bcast.sim.engine.lockstep import MOST_CORES, Lockstep


def test_neighbours_share_a_call_and_each_keeps_its_order():
    calls = []

    def effect(name):
        return lambda ubs, arguments: calls.append((name, list(ubs.cores), arguments))

    load, tail, store = map(effect, ["load", "tail", "store"])
    lockstep = Lockstep(64)
    lockstep.start([4, 5, 6, 7])
    for core, effects in {4: [load, store], 5: [load], 6: [tail, store], 7: [load, store]}.items():
        lockstep.queues[core] += [(each, -core) for each in effects]
    lockstep.catch_up()
    lockstep.catch_up()
    assert calls == [
        ("load", [4, 5], [-4, -5]),
        ("tail", [6], [-6]),
        ("load", [7], [-7]),
        ("store", [4], [-4]),
        ("store", [6, 7], [-6, -7]),
    ]


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("core", [5, MOST_CORES + 5])
def test_undefined_data_is_blamed_on_the_one_core_that_has_it(core, preset):
    source = formula("y = x * x", x=[40 * 512])
    module = compile(source, preset=preset, ub_bytes=2048).module
    (load,) = (op for op in module.walk() if isinstance(op, ub.CopyInOp))
    faulty, short = (arith.ConstantOp.from_int_and_width(n, IndexType()) for n in (core, 8))
    is_faulty = arith.CmpiOp(index := ub.CoreIndexOp(), faulty, "eq")
    count = arith.SelectOp(is_faulty, short, load.count)
    Rewriter.insert_op([faulty, short, index, is_faulty, count], InsertPoint.before(load))
    load.operands[list(load.operands).index(load.count)] = count.result
    found = re.findall(
        r"undefined data: on core (\d+), .* element (\d+)", failures(module, cores=40)
    )
    assert set(found) == {(str(core), "8")}


def test_a_scalar_read_sees_what_its_core_has_stored():
    source = "op f { in x : f32[4096]; in s : scalar f32; out y : f32 inplace x; y = x * s }"
    module = compile(source, ub_bytes=2048, cores=1).module
    read, loop = (op for op in module.walk() if isinstance(op, ub.ReadScalarOp | pipe.ForOp))
    read_y = read.clone({read.operands[0]: read.parent.args[2]})
    again = loop.clone({read.value: read_y.value})
    Rewriter.insert_op([read_y, again], InsertPoint.after(loop))
    verdict = run_and_judge(compile(module), {"x": np.full(4096, 2, np.float32), "s": 3.0}, {})
    assert set(verdict.execution.outputs["y"]) == {(2 * 3) ** 2}
