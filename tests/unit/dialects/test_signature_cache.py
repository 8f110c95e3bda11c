"""A remembered signature is dropped as soon as the function declares anything else."""

from xdsl.dialects.builtin import StringAttr

from bcast.dialects.bcast.derived import derived_ops
from bcast.dialects.bcast.signature import read_signature
from bcast.frontend.language.lowering import lower_source
from bcast.support.source import Source

TEXT = "op f { in a, b : f32[4, 4]; out y : f32; y = a.transpose(0, 1) + b }"


def test_each_change_of_the_declaration_is_seen():
    (func,) = lower_source(Source("f.bcast", TEXT), None, {}).ops
    first, view = read_signature(func), derived_ops(func)[0]
    assert read_signature(func) is first and read_signature(func.clone()) is first

    def source_of(name):
        return read_signature(func).input_named[name].view.source

    assert source_of(view.param_name.data) == "a"
    view.operands = [func.args[1]]
    assert source_of(view.param_name.data) == "b"
    view.param_name = StringAttr("turned")
    assert source_of("turned") == "b"
    func.sym_name = StringAttr("g")
    assert read_signature(func).name == "g"
