"""`Kernel.report_for` gives what compiling again for that call would report."""

import pytest

from bcast.compiler import BcastError, compile

SOURCE = """op f {
  in xs : list[f16[*S, H]]; in w : f16[H] = 1.0; attr twice : bool = False; out ys : list[f16]
  ys = exp(xs * w) * xs if twice else xs * w
}"""


@pytest.fixture(scope="module")
def kernel():
    return compile(SOURCE)


@pytest.mark.parametrize(
    ("shapes", "attrs"),
    [({"xs": (900, 64), "w": (64,)}, {"twice": True}), ({"xs.0": (5,), "xs.1": (700, 9)}, None)],
)
def test_the_report_is_that_of_a_compilation_for_the_call(kernel, shapes, attrs):
    expected = compile(SOURCE, shapes=shapes, attrs=attrs, dynamic=True).report
    assert kernel.report_for(shapes, attrs) == expected


def test_shapes_that_do_not_fit_are_refused(kernel):
    with pytest.raises(BcastError, match="H"):
        kernel.report_for({"xs": (4, 8), "w": (9,)})
