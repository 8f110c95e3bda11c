"""Why an op lies outside what bcast compiles, and what to do about it."""

import re

from bcast.support.errors import InputError, Location

ELEMENT_WISE = "each output element must depend on one element of each input"
REDUCE_ELSEWHERE = "reduce in another kernel, and pass its result as an input"
REARRANGE_ELSEWHERE = "rearrange the data before the call, and pass it as an input"

_TOSA_TO_LINALG = "tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor"

_REASONS: dict[str, tuple[str, str]] = {
    r"tosa\..*": (
        "is a tosa op, and bcast reads linalg",
        f"lower it to linalg first: mlir-opt --pass-pipeline="
        f"'builtin.module(func.func({_TOSA_TO_LINALG}))'",
    ),
    r"(stablehlo|chlo)\..*": (
        "is a stablehlo op, and bcast reads linalg",
        "lower it to linalg first: stablehlo-opt --chlo-legalize-to-stablehlo "
        "--stablehlo-legalize-to-linalg",
    ),
    r"torch\..*": (
        "is a torch op, and bcast reads linalg",
        "lower it to linalg first: torch-mlir-opt "
        "--torch-backend-to-linalg-on-tensors-backend-pipeline",
    ),
    r"(linalg|hfusion)\.(\w*(reduce|matmul|matvec|vecmat|conv|pooling|cum)\w*"
    r"|dot|contract|softmax|histogram)": (
        f"is a reduction, but {ELEMENT_WISE}",
        REDUCE_ELSEWHERE,
    ),
    r"(linalg|hfusion|tensor)\.\w*"
    r"(slice|insert|concat|pad|pack|gather|scatter|interleave|flip|sort)\w*": (
        "moves elements to other positions, but inputs are only read whole, or broadcast",
        REARRANGE_ELSEWHERE,
    ),
    r"linalg\.index|hfusion\.arange|tensor\.generate": (
        f"computes with an element's position, but {ELEMENT_WISE}",
        "pass the positions as an input",
    ),
    r"(scf|cf)\..*": ("is control flow, which a formula cannot hold", "use arith.select"),
    r"func\.call": ("calls a function, which a formula cannot do", "inline it: mlir-opt --inline"),
    r"(memref|bufferization)\..*": (
        "works on memory, but a formula works on tensors",
        "compile the function as it was before bufferization",
    ),
}


def refusal(name: str, location: Location | None) -> InputError:
    for pattern, (reason, fix) in _REASONS.items():
        if re.fullmatch(pattern, name):
            return InputError(f"'{name}' {reason}", location, fix)
    return InputError(f"'{name}' is not among the element-wise ops that bcast imports", location)
