"""A case is a call of an operator without its data."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bcast.shapes import Shape, show
from bcast.shapes.attribute_values import attribute_values
from bcast.shapes.binding import with_shapes
from bcast.shapes.signature import Signature
from bcast.sim.call import sizes_in
from bcast.sim.strides import Strides, with_strides
from bcast.support.tables import counted


@dataclass(frozen=True)
class Case:
    """A case gives the shapes, absent inputs, attributes, cores and ranks of one call."""

    shapes: Mapping[str, Shape]
    """It has the shape of each input that is present and is not a scalar."""
    absent: tuple[str, ...]
    attrs: Mapping[str, float | str]
    cores: int
    world_size: int | None = None
    further_shapes: tuple[Mapping[str, Shape], ...] = ()
    """If the operator takes lists, these are the shapes of the members after the first."""
    members: int | None = None
    """If this is set, the lists have so many members, which take all those shapes in turn."""
    strides: Strides = field(default_factory=dict)

    @property
    def length(self) -> int:
        """Returns the number of members, which is 1 for an operator without lists."""
        return self.members or 1 + len(self.further_shapes)

    def each_member(self) -> list["Case"]:
        """Returns a case for each member alone. Members of one turn share their case."""
        listed = self.shapes, *self.further_shapes
        alone = [replace(self, shapes=each, further_shapes=(), members=None) for each in listed]
        return [alone[number % len(alone)] for number in range(self.length)]

    def bind_members(self, declared: Signature) -> list[Signature]:
        """Returns what `bind` does, for each member."""
        bound = [each.bind(declared) for each in self.each_member()[: 1 + len(self.further_shapes)]]
        return [bound[number % len(bound)] for number in range(self.length)]

    @property
    def seed(self) -> int:
        """Returns the seed of the case's data, which is the same when the case runs by itself."""
        return zlib.crc32(repr([*self.shapes.values()]).encode())

    def has_data_of(self, other: "Case") -> bool:
        """Tells whether the two differ at most in their number of cores."""
        return replace(self, cores=other.cores) == other

    def bind(self, declared: Signature) -> Signature:
        """Returns the signature at these shapes, or raises a `ShapeError` if it refuses them."""
        attrs = attribute_values(declared, self.attrs)
        return with_strides(with_shapes(declared, self.shapes, attrs, self.absent), self.strides)

    def scalars(self, call: Signature) -> dict[str, Any]:
        """Returns the host function's arguments, with None for each tensor."""
        values = dict.fromkeys(p.name for p in call.parameters)
        return values | attribute_values(call, self.attrs) | sizes_in(call)

    def as_json(self) -> dict[str, Any]:
        """Returns the case in the form that `--case` takes."""
        entries = {
            "shapes": _as_lists(self.shapes),
            "strides": _as_lists(self.strides),
            "further_shapes": list(map(_as_lists, self.further_shapes)),
            "members": self.members,
            "absent": list(self.absent),
            # JSON has no infinity, and an attribute may be given as text.
            "attrs": {
                name: str(value) if isinstance(value, float) and not math.isfinite(value) else value
                for name, value in self.attrs.items()
            },
            "cores": self.cores,
            "world_size": self.world_size,
        }
        return {key: value for key, value in entries.items() if value}

    def __str__(self) -> str:
        by_shape: dict[Shape, list[str]] = {}
        for name, shape in self.shapes.items():
            by_shape.setdefault(shape, []).append(name)
        parts = [f"{', '.join(names)} {show(shape)}" for shape, names in by_shape.items()]
        parts += (f"{name} by strides {show(own)}" for name, own in self.strides.items())
        if self.length > 1:
            parts.append(counted(self.length - 1, "further member"))
        parts += (f"no {name}" for name in self.absent)
        parts += (f"{name}={value}" for name, value in self.attrs.items())
        parts.append(counted(self.cores, "core"))
        if self.world_size is not None:
            parts.append(counted(self.world_size, "rank"))
        return "; ".join(parts)


def _as_lists(shapes: Mapping[str, Shape]) -> dict[str, list[int]]:
    return {name: list(shape) for name, shape in shapes.items()}
