"""Tries the backend for `torch.compile` on models from `transformers`, with random weights.

    python benchmarks/torch_models.py counts [MODEL...]   # launches and bytes, beside Inductor's
    python benchmarks/torch_models.py match [MODEL...]    # outputs and gradients, on the CPU model
    python benchmarks/torch_models.py train               # 20 steps of AdamW, on the CPU model

`counts` traces forward and backward at real widths in bf16, on fake tensors and with no dropout.
Counts are not speeds. It also times the generation of the kernels.
"""

import argparse
import statistics
import sys
import time
import warnings
from collections.abc import Sequence
from copy import deepcopy
from itertools import product
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from torch._functorch.aot_autograd import make_boxed_func
from torch._inductor import config as inductor_config
from torch._inductor.compile_fx import compile_fx, compile_fx_inner
from torch._inductor.scheduler import ExternKernelSchedulerNode, NopKernelSchedulerNode
from torch._subclasses.fake_tensor import FakeTensorMode

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from helpers.formula_backend import BACKENDS
from helpers.small_models import errors_of, is_as_good, losses_in_training, small_model

from bcast.compiler import compile
from bcast.pytorch import FallbackWarning, explain
from bcast.pytorch.counts import WorkCount

CHIPS = "ascend950", "ascend910b"
_LLAMA = {"hidden_size": 4096, "intermediate_size": 14336, "num_key_value_heads": 8}
_GPT2 = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}
REAL = {
    "llama": ("Llama", _LLAMA | {"num_hidden_layers": 2, "use_cache": False}, (2, 2048, 4096)),
    "gpt2": ("GPT2", _GPT2 | {"n_layer": 2, "use_cache": False}, (8, 1024, 768)),
    "vit": ("ViT", {"num_hidden_layers": 2}, (32, 3, 224, 224)),
    "resnet": ("ResNet", {}, (32, 3, 224, 224)),
}
"""These are two layers of Llama 3 8B, of GPT-2 and of ViT-Base, and all of ResNet-50."""


def faked(tensor: torch.Tensor) -> torch.Tensor:
    """Returns a tensor on the CPU for one on the device `meta`. Both hold no data."""
    new = torch.empty(tensor.shape, dtype=tensor.dtype)
    return torch.nn.Parameter(new) if tensor.requires_grad else new


def real_call(name: str) -> tuple[Any, torch.Tensor]:
    """Returns a function from the input of the first layer to the output of the last, and one."""
    family, settings, shape = REAL[name]
    with torch.device("meta"):
        model = getattr(hf, f"{family}Model")(getattr(hf, f"{family}Config")(**settings))
    model = model.to(torch.bfloat16).train()
    is_text = len(shape) == 3
    with FakeTensorMode():
        for module in model.modules():
            for held in module._parameters, module._buffers:
                held |= {key: faked(each) for key, each in held.items() if each is not None}
        given = torch.empty(shape, dtype=torch.bfloat16, requires_grad=is_text)
    keyword = "inputs_embeds" if is_text else "pixel_values"
    return lambda x: model(**{keyword: x}).last_hidden_state, given


class _Scheduled(Exception):
    """This ends Inductor's work on a graph once it has fused its kernels."""


def inductors_work(function: Any, given: torch.Tensor) -> WorkCount:
    """Counts the kernels that Inductor's CPU scheduler forms, without its calls of libraries."""
    found: list[WorkCount] = []

    def record(nodes: Sequence[Any]) -> None:
        others = ExternKernelSchedulerNode | NopKernelSchedulerNode
        own = [each for each in nodes if not isinstance(each, others)]
        found.append(WorkCount(len(own), sum(e.get_read_write_buffers_sizes() for e in own)))
        raise _Scheduled

    def schedule(graph: Any, inputs: Any, **how: Any) -> Any:
        count, unchanged = len(found), torch.fx.GraphModule(graph, deepcopy(graph.graph))
        try:
            compile_fx_inner(graph, inputs, **how)
        except Exception:
            if len(found) == count:
                raise
        return make_boxed_func(unchanged.forward)

    torch.compiler.reset()
    torch._functorch.config.enable_autograd_cache = False
    with inductor_config.patch(_post_fusion_custom_pass=record, fx_graph_cache=False):
        compiled = torch.compile(function, backend=lambda g, x: compile_fx(g, x, schedule))
        result = compiled(given)
        result.backward(torch.empty_like(result))
    return WorkCount.of(found)


def counts(args: argparse.Namespace) -> bool:
    print("| Model | Chip | Eager launches | Ours | Inductor's | Covered | Kernels | Median, s |")
    print("|---" * 8 + "|")
    for name in args.models or REAL:
        function, given = real_call(name)
        with given.fake_mode:
            theirs = inductors_work(function, given)
            reports = [explain(function, options={"target": each})(given) for each in args.targets]
        for report in reports:
            seconds = []
            for each in report.kernels:
                start = time.process_time()
                compile(each.source, target=report.target)
                seconds.append(time.process_time() - start)
            cells = [name, report.target, report.eager.launches]
            cells += (
                f"{each.launches}, {each.bytes / report.eager.bytes:.1%}"
                for each in (report.compiled, theirs)
            )
            cells += f"{report.coverage:.2%}", len(seconds), f"{statistics.median(seconds):.2f}"
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            if args.verbose:
                print(report)
    return True


def match(args: argparse.Namespace) -> bool:
    print("Each pair has the error of the compiled model, and that of eager mode, against f64.")
    has_passed = True
    for name, dtype, target in product(args.models or REAL, args.dtypes.split(","), args.targets):
        torch.compiler.reset()
        backend = BACKENDS[args.engine](target=target)
        errors = errors_of(small_model(name, getattr(torch, dtype)), backend=backend)
        has_passed &= (is_good := all(is_as_good(*each) for each in errors.values()))
        shown = "; ".join("{} {:.1e}, {:.1e}".format(kind, *e) for kind, e in errors.items())
        kernels = f"{len(set(backend.sources))} kernels"
        print(
            f"{name} {dtype} {target}: {kernels}; {shown}{'' if is_good else ' WRONG'}", flush=True
        )
    return has_passed


def train(args: argparse.Namespace) -> bool:
    how = {"backend": "bcast", "options": {"target": args.targets[0]}}
    ours, theirs = losses_in_training(small_model("llama"), 20, **how)
    difference = float(((ours - theirs) / theirs).abs().max())
    print(f"The loss falls from {theirs[0]:.4f} to {theirs[-1]:.4f} in eager mode.")
    print(f"Compiled, it ends at {ours[-1]:.4f}, and differs by at most {difference:.1e} of it.")
    return difference < 1e-4


def main() -> int:
    commands = {"counts": counts, "match": match, "train": train}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("command", choices=commands)
    parser.add_argument("models", nargs="*", metavar="MODEL")
    parser.add_argument("--target", dest="targets", action="append")
    parser.add_argument("--dtypes", default="float32,bfloat16")
    parser.add_argument("--engine", choices=BACKENDS, default="cpp")
    parser.add_argument("--verbose", action="store_true", help="print what `explain` does")
    args = parser.parse_args()
    args.targets = args.targets or CHIPS
    warnings.simplefilter("error", FallbackWarning)
    return int(not commands[args.command](args))


if __name__ == "__main__":
    sys.exit(main())
