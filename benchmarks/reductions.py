"""Estimates operators that reduce, for the table in docs/reductions.md.

Each kernel is compiled for open extents. vendor_tasks.py has the vendor's own tasks.
"""

import argparse
from collections.abc import Iterator
from statistics import geometric_mean

from bcast.compiler import compile

TARGETS = "ascend950", "ascend910b"

BODIES = {
    "Layer norm": """in x : T[*S, H]; in gamma, beta : T[H]; out y : T
  d = x - mean(x, axis=-1, keepdims=True)
  y = d * rsqrt(mean(d * d, axis=-1, keepdims=True) + 1e-5) * gamma + beta""",
    "RMS norm's input gradient": """in x, dy : T[*S, H]; in gamma : T[H]; out dx : T
  r = rsqrt(mean(x * x, axis=-1, keepdims=True) + 1e-6); n = x * r; dn = dy * gamma
  dx = (dn - n * mean(dn * n, axis=-1, keepdims=True)) * r""",
    "Log-softmax": "in x : T[*S, H]; out y : T; y = log_softmax(x, axis=-1)",
    "Cross entropy": """in x, dy : T[*S, H]; out y : f32
  y = logsumexp(x, axis=-1) - sum(x * dy, axis=-1)""",
    "L2 normalisation": """in x : T[*S, H]; out y : T
  y = x / maximum(sqrt(sum(x * x, axis=-1, keepdims=True)), 1e-12)""",
    "Bias gradient": "in x : T[M, N]; out y : T; y = sum(x, axis=0)",
    "Mean loss": "in x, dy : T[*S]; out y : T; y = mean((x - dy) ** 2)",
}
_TOKENS = (8192, 768), (4096, 4096), (2048, 8192), (1023, 5120), (1024, 16384), (64, 4096)
_LOGITS = (4096, 32_000), (512, 151_936), (8, 151_936), (1024, 1000)
SHAPES = dict.fromkeys(BODIES, _TOKENS) | dict.fromkeys(["Log-softmax", "Cross entropy"], _LOGITS)
DTYPE = "bf16"


def ratios(operator: str, target: str) -> Iterator[float]:
    """Yields the estimate of each call as a multiple of the memory bound."""
    body = BODIES[operator]
    kernel = compile(f"op f<T: {DTYPE}> {{ {body} }}", target=target)
    for shape in SHAPES[operator]:
        shapes = {"x": shape, "dy": shape, "gamma": shape[-1:], "beta": shape[-1:]}
        report = kernel.report_for({k: v for k, v in shapes.items() if k == "x" or k in body})
        yield report["estimate_us"] / report["bound_us"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", default=list(BODIES))
    parser.add_argument("--each", action="store_true", help="print each call too")
    given = parser.parse_args()
    print("| Operator | 950, geometric mean | 950, worst | 910B, geometric mean | 910B, worst |")
    print("|---|---|---|---|---|")
    for operator in given.operators:
        found = [list(ratios(operator, target)) for target in TARGETS]
        cells = (f"{geometric_mean(each):.2f} | {max(each):.2f}" for each in found)
        print(f"| {operator} | {' | '.join(cells)} |")
        for shape, *each in zip(SHAPES[operator], *found, strict=True) if given.each else ():
            print(f"  {shape}: {each[0]:.2f}, {each[1]:.2f}")


if __name__ == "__main__":
    main()
