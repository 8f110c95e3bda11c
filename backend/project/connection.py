"""What one ring must give an operator, so that it serves all of its type variants."""

from collections.abc import Sequence
from typing import NamedTuple

from bcast.backend.launch import launched_kernels
from bcast.backend.variants import Variant
from bcast.dialects import comm
from bcast.dialects.locations import error_at
from bcast.dialects.records import target_of
from bcast.dialects.signature import Input, Parameter, Signature


class Connection(NamedTuple):
    peers: tuple[comm.Peer, ...]
    protocol: comm.Protocol
    most_channels: int
    word_bytes: int
    staging_bytes: int
    shared: tuple[str, ...]
    """The caller's tensors that peers touch, in the order of the parameters."""

    @staticmethod
    def of(variants: Sequence[Variant]) -> "Connection | None":
        """None if it does not run on a ring."""
        needs = {each.host: found for each in variants if (found := comm.Needs.of(each.host))}
        if not needs:
            return None
        host, signature = variants[0].host, variants[0].signature
        ops = (op for each in needs for kernel in launched_kernels(each) for op in kernel.walk())
        protocols = {op.protocol for op in ops if isinstance(op, comm.InitOp)}
        if len(protocols) > 1:
            raise error_at(host, "an op's channels have one protocol, and its kernels use two")
        if signature.has_lists:
            raise error_at(host, "an op with lists cannot reach another rank")
        touched = {
            passed_as(signature, signature.parameters[position])
            for each in needs.values()
            for position in each.shared
        }
        return Connection(
            tuple(sorted({peer for each in needs.values() for peer in each.peers})),
            next(iter(protocols), comm.Protocol.UBC_CTP),
            target_of(host).peer_channels,
            max(each.word_bytes for each in needs.values()),
            max(each.staging_bytes for each in needs.values()),
            tuple(p.name for p in signature.parameters if p.name in touched),
        )


def passed_as(signature: Signature, tensor: Parameter) -> str:
    """The caller's tensor in whose memory it lies."""
    return (signature.root(tensor) if isinstance(tensor, Input) else tensor).name
