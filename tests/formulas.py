"""Seeded random operators, with switches for what is hard: tails, broadcasts, tight UB."""

import random
from dataclasses import dataclass

import numpy as np

_BINARY = ["({} + {})", "({} - {})", "({} * {})", "({} / (relu({}) + 1.5))"]
_UNARY = ["(-{})", "({} ** 2)", "relu({})", "sqrt(relu({}) + 0.25)", "exp(-relu({}))"]
_FUSABLE = ["({} * {} + {})", "relu({} * {} + {})", "relu({} + {})", "relu({} - {})"]
_WITH_SCALAR = ["({} * S)", "(S + {})", "(S - {})", "({} - S)", "({} / S)"]
_SCALARS = ["0.5", "2", "alpha", "(1 - alpha)", "sqrt(alpha)"]


@dataclass
class Case:
    source: str
    statements: list[str]
    outputs: list[str]
    shapes: dict[str, tuple[int, ...]]
    options: dict

    def inputs(self, seed=0):
        rng = np.random.default_rng(seed)
        return {n: rng.uniform(-1, 1, s).astype(np.float32) for n, s in self.shapes.items()}

    def expected(self, inputs):
        """By Python's own reading of the statements, which shares nothing with the compiler."""
        scope = {"sqrt": np.sqrt, "exp": np.exp, "relu": lambda x: np.maximum(x, 0), "alpha": 0.75}
        scope |= {name: array.astype(np.float64) for name, array in inputs.items()}
        exec("\n".join(self.statements), scope)
        shape = np.broadcast_shapes(*self.shapes.values())
        return {name: np.broadcast_to(scope[name], shape) for name in self.outputs}


def random_shapes(rng, count, most_elements=6000):
    frame = [rng.choice([1, 2, 3, 5, 7, 8, 17, 64, 129]) for _ in range(rng.randint(0, 8))]
    while np.prod(frame) > most_elements:
        frame[frame.index(max(frame))] = rng.choice([1, 2, 3])
    if rng.random() < 0.03:
        frame.append(0)
    frame = frame[-8:]

    def one():
        kind = rng.random()
        if kind < 0.35:
            return tuple(frame)
        if kind < 0.5:
            return (1,) * rng.randint(0, len(frame))
        stretched = [extent if rng.random() < 0.55 else 1 for extent in frame]
        return tuple(stretched[rng.randint(0, len(frame) // 3) :])

    return [one() for _ in range(count)]


def random_case(seed, most_statements=7, most_inputs=6):
    rng = random.Random(seed)
    names = [f"x{i}" for i in range(rng.randint(1, most_inputs))]
    shapes = dict(zip(names, random_shapes(rng, len(names)), strict=True))
    values, statements = list(names), []
    for number in range(rng.randint(1, most_statements)):
        template = rng.choice(rng.choice([_BINARY, _BINARY, _UNARY, _FUSABLE, _WITH_SCALAR]))
        operands = [rng.choice(rng.choice([values, values[-2:]])) for _ in range(3)]
        expression = template.replace("S", rng.choice(_SCALARS)).format(*operands)
        statements.append(f"v{number} = {expression}")
        values.append(f"v{number}")

    declarations = [f"in {name} : f32{list(shape)}" for name, shape in shapes.items()]
    declarations.append("attr alpha : float = 0.75")
    free, outputs = list(names), []
    for number in range(rng.randint(1, 3)):
        value = rng.choice([*values, *values[len(names) :], "alpha"]) if number else values[-1]
        over = free.pop(rng.randrange(len(free))) if free and rng.random() < 0.4 else None
        declarations.append(f"out y{number} : f32" + (f" inplace {over}" if over else ""))
        statements.append(f"y{number} = {value}")
        outputs.append(f"y{number}")

    options = {
        "preset": rng.choice(["tuned", "paradigm"]),
        "ub_bytes": rng.choice([3072, 4096, 8192, 32768, None]),
        "cores": rng.choice([1, 2, 3, 7, 64]),
        "early_stores": rng.choice([None, None, True, False]),
    }
    source = "op f {\n" + "\n".join([*declarations, *statements]) + "\n}\n"
    return Case(source, statements, outputs, shapes, options)
