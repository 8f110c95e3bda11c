"""Runs PyTorch's own OpInfo samples for pointwise operators and reductions through the backend.

    python benchmarks/torch_opinfo.py [ENTRY...] [--dtypes float32,int32] [--target NAME]
                                      [--engine cpp|sim|numpy] [--calls N]

`cpp` is the backend as users get it. `sim` runs each compiled kernel with no build, and `numpy`
only evaluates its source. Pointwise samples that differ in nothing but their tensors are joined, so
that one call meets all the small, large and extreme values. Each reduction also runs with
infinities and NaN. `--calls` limits the calls for each entry and type: the largest is made, and the
others are drawn.

An element beyond the entry's tolerance is listed, and fails the run unless PyTorch's result is
undefined or is further from PyTorch's own in f64.
"""

import argparse
import math
import random
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.testing._comparison import default_tolerances
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, ReductionOpInfo, UnaryUfuncInfo
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from helpers.formula_backend import BACKENDS, kept_by_pytorch

POINTWISE = [each for each in op_db if isinstance(each, UnaryUfuncInfo | BinaryUfuncInfo)]
REDUCTIONS = [each for each in op_db if isinstance(each, ReductionOpInfo)]
_OTHERS = "addcdiv addcmul clamp lerp where masked_fill gelu hardswish leaky_relu"
OTHERS = [each for each in op_db if each.name.rpartition(".")[2] in _OTHERS.split()]
"""These are pointwise too, but OpInfo has no class for them."""
ENTRIES = {each.full_name: each for each in (*POINTWISE, *OTHERS, *REDUCTIONS)}
MOST_ELEMENTS = 2048
"""A sample gives at most so many elements to a joined call."""
TO_INTEGERS = "byte", "char", "short", "int", "long"
OWN_TESTS = None, "TestUnaryUfuncs", "TestBinaryUfuncs", "TestReductions"


@dataclass
class Outcome:
    """Counts the calls of one entry in one type, and the elements that differ, by their verdict."""

    calls: int = 0
    in_kernels: int = 0
    kept: set[str] = field(default_factory=set)
    differences: Counter[str] = field(default_factory=Counter)
    example: str = ""


def pointwise_calls(entry: Any, dtype: torch.dtype) -> list[list[Any]]:
    """Returns the calls, of which the one with most elements is first."""
    families: dict[str, tuple[Any, list[list[Any]]]] = {}
    for sample in entry.reference_inputs("cpu", dtype):
        leaves, structure = tree_flatten(((sample.input, *sample.args), sample.kwargs))
        # A tensor of rank 0 is promoted differently, so it stays as it is.
        is_joined = [torch.is_tensor(each) and each.dim() > 0 for each in leaves]
        tensors = [each for each, joins in zip(leaves, is_joined, strict=True) if joins]
        flat = (each.flatten()[:MOST_ELEMENTS] for each in torch.broadcast_tensors(*tensors))
        kinds = [e.dtype if joins else e for e, joins in zip(leaves, is_joined, strict=True)]
        row = [next(flat) if joins else e for e, joins in zip(leaves, is_joined, strict=True)]
        families.setdefault(repr((structure, kinds)), (structure, []))[1].append(row)
    calls = []
    for structure, rows in families.values():
        columns = zip(*rows, strict=True)
        joined = [torch.cat(c) if torch.is_tensor(c[0]) and c[0].dim() else c[0] for c in columns]
        calls.append([tree_unflatten(joined, structure)])
    return sorted(calls, key=lambda call: -sum(t.numel() for t in tensors_in(call)))


def separate_calls(entry: Any, dtype: torch.dtype) -> list[list[Any]]:
    """Returns each sample beside one with extreme values, which needs no further kernel."""

    def extreme(tensor: torch.Tensor) -> torch.Tensor:
        if not tensor.is_floating_point():
            return tensor
        choice = torch.randint(12, tensor.shape)
        special = torch.tensor([math.inf, -math.inf, math.nan], dtype=tensor.dtype)[choice % 3]
        return torch.empty_like(tensor).copy_(torch.where(choice < 3, special, tensor))

    samples = (((e.input, *e.args), e.kwargs) for e in entry.reference_inputs("cpu", dtype))
    calls = [[each, tree_map_only(torch.Tensor, extreme, each)] for each in samples]
    return sorted(calls, key=lambda call: -sum(t.numel() for t in tensors_in(call)))


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(tree) if torch.is_tensor(each)]


def tolerances(entry: Any, dtype: torch.dtype) -> tuple[float, float]:
    """Returns the type's relative and absolute tolerance, or the entry's own for the CPU."""
    rtol, atol = default_tolerances(dtype)
    for each in entry.decorators:
        applies = getattr(each, "cls_name", None) in OWN_TESTS
        applies &= getattr(each, "device_type", None) in (None, "cpu")
        for override in getattr(each, "decorators", [each]) if applies else ():
            if isinstance(override, precisionOverride):
                atol = max(atol, override.d.get(dtype, 0))
            elif isinstance(override, toleranceOverride) and dtype in override.d:
                rtol, atol = max(rtol, override.d[dtype].rtol), max(atol, override.d[dtype].atol)
    return rtol, atol


def differences(entry: Any, call: Any, ours: Any, eager: Any) -> Iterator[tuple[str, int, str]]:
    """Yields each verdict with its number of elements and an example."""
    for n, (a, b) in enumerate(zip(tensors_in(ours), tensors_in(eager), strict=True)):
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            yield "WRONG", a.numel(), f"{a.dtype}{list(a.shape)} for {b.dtype}{list(b.shape)}"
            continue
        if b.is_complex():
            a, b = torch.view_as_real(a), torch.view_as_real(b)
        rtol, atol = tolerances(entry, b.dtype) if b.is_floating_point() else (0, 0)
        wide = [each.double() if each.is_floating_point() else each for each in (a, b)]
        differs = ~torch.isclose(*wide, rtol, atol, equal_nan=True) if rtol else a != b
        if not differs.any():
            continue
        given = [e.expand(a.shape) for e in tensors_in(call) if e.shape in (a.shape, ())]
        undefined = torch.zeros_like(differs)
        if entry.name in TO_INTEGERS and given[0].is_floating_point():
            undefined = ~(given[0].double().abs() < 2.0 ** (63 if entry.name == "long" else 31))
        args, kwargs = tree_map_only(torch.Tensor, widened, call)
        exact = tensors_in(entry.op(*args, **kwargs))[n].double()
        # An infinity or a NaN is right where the exact result rounds to it.
        errors = [
            torch.where(
                torch.isclose(each.double(), exact.to(b.dtype).double(), 0, 0, equal_nan=True),
                0,
                (each.double() - exact).abs().nan_to_num(math.inf, math.inf),
            )
            for each in (a, b)
        ]
        further = errors[0] < errors[1]
        for verdict, mask in {
            "undefined in PyTorch": differs & undefined,
            "PyTorch is further from f64": differs & ~undefined & further,
            "WRONG": differs & ~undefined & ~further,
        }.items():
            if mask.any():
                shown = [each[mask][0].item() for each in (*given, a, b, exact)]
                others = [each for each in tree_leaves(call) if not torch.is_tensor(each)]
                text = "{} {}: ours {}, eager {}, f64 {}".format(shown[:-3], others, *shown[-3:])
                yield verdict, int(mask.sum()), text


def widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.double() if tensor.is_floating_point() else tensor


def run_entry(name: str, dtype: torch.dtype, engine: str, most: int, **options: Any) -> Outcome:
    """Runs one entry in one type."""
    entry, outcome = ENTRIES[name], Outcome()
    torch.manual_seed(0)
    is_separate = entry in REDUCTIONS or name == "nn.functional.prelu"
    families = (separate_calls if is_separate else pointwise_calls)(entry, dtype)
    others = random.Random(name).sample(families[1:], len(families[1:]))
    for calls in [*families[:1], *others][:most]:
        torch.compiler.reset()
        backend = BACKENDS[engine](**options)
        compiled = torch.compile(lambda a, k: entry.op(*a, **k), backend=backend, dynamic=False)
        for call in calls:
            try:
                eager = entry.op(*call[0], **call[1])
            except (RuntimeError, ValueError, AssertionError):
                continue
            for verdict, count, example in differences(entry, call, compiled(*call), eager):
                outcome.differences[verdict] += count
                outcome.example = example if verdict == "WRONG" else outcome.example or example
        outcome.calls += bool(backend.plans)
        outcome.kept |= (kept := kept_by_pytorch(backend))
        outcome.in_kernels += bool(backend.sources) and not kept
        if backend.plans and not backend.sources and not outcome.in_kernels:
            break
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("entries", nargs="*", metavar="ENTRY")
    parser.add_argument("--dtypes", default="float32,bfloat16,float16,int64,int32,uint8,bool")
    parser.add_argument("--target", default="ascend950")
    parser.add_argument("--engine", choices=BACKENDS, default="cpp")
    parser.add_argument("--calls", type=int, default=4)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    warnings.filterwarnings("error", "bcast leaves")
    ran, calls, wrong = set[str](), Counter[bool](), 0
    for name in args.entries or ENTRIES:
        for dtype in (getattr(torch, each) for each in args.dtypes.split(",")):
            if not ENTRIES[name].supports_dtype(dtype, "cpu"):
                continue
            try:
                outcome = run_entry(name, dtype, args.engine, args.calls, target=args.target)
            except Exception as error:
                outcome = Outcome(differences=Counter(WRONG=1), example=repr(error)[:400])
            ran |= {name} if outcome.in_kernels else set()
            calls.update({True: outcome.in_kernels, False: outcome.calls - outcome.in_kernels})
            wrong += "WRONG" in outcome.differences
            if outcome.differences:
                print(
                    f"{name} {dtype}: {dict(outcome.differences)}, as in {outcome.example}",
                    flush=True,
                )
    for kind, entries in (
        ("pointwise", POINTWISE),
        ("other pointwise", OTHERS),
        ("reduction", REDUCTIONS),
    ):
        names = [e.full_name for e in entries if e.full_name in (args.entries or ENTRIES)]
        print(f"{len(ran.intersection(names))} of {len(names)} {kind} entries run in our kernels.")
        print("  Not so:", *(each for each in names if each not in ran))
    print(f"{calls[True]} of {calls.total()} calls ran in our kernels. {wrong} rows are wrong.")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
