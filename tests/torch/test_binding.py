"""What the PyTorch binding does around any operator: schemas, layouts, errors and tracing."""

import math
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

# This folder would pass for `torch` itself.
pytest.importorskip("torch.library")
import torch
from helpers.profiling import python_calls

RATE = torch.tensor(2.0)


def counting(*shape):
    return torch.arange(math.prod(shape), dtype=torch.float32).reshape(shape)


def test_schemas_have_defaults_and_mutation_marks(ops):
    rest = "Tensor rate, float beta=0.5, *, SymInt shift)"
    assert str(torch.ops.my_ops.decay.default._schema) == (
        f"my_ops::decay(Tensor x, Tensor m, {rest} -> (Tensor, Tensor)"
    )
    assert (
        str(ops.decay_.default._schema)
        == f"my_ops::decay_(Tensor x, Tensor(a1!) m, {rest} -> Tensor"
    )


LAYOUTS = {
    "dense": lambda base: base[1:3],
    "transposed": lambda base: base[:, :, 0].T,
    "with gaps": lambda base: base[::2, 1:, ::3],
    "rank 0": lambda base: base[1, 2, 3],
    "empty": lambda base: base[:0],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_in_place_or_not(layout, ops):
    x, base = layout(-counting(4, 5, 6) / 4), counting(4, 5, 6)
    expected, m = base.clone(), layout(base)
    m_new, y = ops.decay(x, m, RATE, shift=3)
    assert torch.equal(base, expected)
    assert torch.equal(m_new, m / 2 + x) and torch.equal(y, 2 * m_new + 3)

    version = m._version
    layout(expected).copy_(m_new)
    assert torch.equal(ops.decay_(x, m, RATE, shift=3), y)
    assert torch.equal(base, expected) and m._version > version


def test_inputs_may_share_memory_and_columns_may_interleave(ops):
    x = torch.tensor(4.0).expand(3)
    assert ops.decay(x, x, RATE, 0.25, shift=0)[0].tolist() == [5, 5, 5]
    pairs = counting(3, 2)
    ops.decay_(pairs[:, 0], pairs[:, 1], RATE, 1.0, shift=0)
    assert pairs.tolist() == [[0, 1], [2, 5], [4, 9]]


def test_updated_tensors_may_interleave_but_not_overlap(ops):
    base, rows = torch.zeros(3, 4), torch.ones(3)
    ops.add_rows_([base[:, :2], base[:, 2:]], rows)
    for second in base[:, 1:3], base.view(-1)[2:8].view(3, 2):
        with pytest.raises(ops.OperatorError, match=r"'tables\[.\]' and 'tables\[.\]' overlap"):
            ops.add_rows_([base[:, :2], second], rows)
    assert torch.equal(base, torch.full((3, 4), 1.5))


def test_an_input_with_gaps_keeps_its_old_values_under_an_update(ops):
    base = counting(8)
    ops.decay_(base[:6:2], base[2::2], RATE, 1.0, shift=0)
    assert base[::2].tolist() == [0, 2, 6, 10]


@pytest.mark.parametrize("length", [1, 3])
def test_lazily_negated_tensors(length, ops):
    x, m = (torch.full((length,), value).conj().imag for value in (1j, 4j))
    assert x.is_neg() and ops.decay(x, m, RATE, shift=0)[0].tolist() == [-3] * length
    ops.decay_(x, m, RATE, shift=0)
    assert m.tolist() == [-3] * length


REFUSALS = {
    "'*S' is [3] in 'x', but [6] in 'm' (BCAST_BAD_SHAPE)": lambda m: (counting(3), m, RATE),
    "'rate' is a scalar, not [2]": lambda m: (counting(6), m, counting(2)),
    "'x' has float64, but must have float32 (BCAST_BAD_DTYPE)": lambda m: (m.double(), m, RATE),
    "'x' has rank 9, outside 0 to 8": lambda m: (counting(*[1] * 8, 6), m.view(*[1] * 8, 6), RATE),
    "'m' and 'x' overlap, and one is updated in place (BCAST_OVERLAP)": lambda m: (m, m, RATE),
    "'x' and 'm' overlap": lambda m: (m[:4], m[2:], RATE),
    "'m' and 'rate' overlap": lambda m: (counting(6), m, m[5]),
    "its elements share memory": lambda m: (counting(6), m[:1].expand(6), RATE),
    "'m' is updated in place, but": lambda m: (counting(2, 2), m[::2].unfold(0, 2, 1), RATE),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_is_an_exception_and_changes_nothing(message, ops):
    m = counting(6)
    with pytest.raises(ops.OperatorError, match=re.escape(message)) as caught:
        ops.decay_(*REFUSALS[message](m), shift=1)
    assert torch.equal(m, counting(6))
    assert pickle.loads(pickle.dumps(caught.value)).status == caught.value.status != ""


def test_a_type_that_the_inputs_leave_undetermined_is_an_argument(ops):
    x = torch.tensor([-1, 2, 3, 200], dtype=torch.int32)
    assert ops.convert(x).dtype == torch.float32
    assert ops.convert(x / 2, y_dtype=torch.uint8).tolist() == [0, 1, 1, 100]
    with pytest.raises(ops.OperatorError, match="'y' has int8, but must have float32 or uint8"):
        ops.convert(x, y_dtype=torch.int8)


def test_names_and_defaults_that_a_schema_cannot_hold(ops):
    a, b = torch.tensor([1e30, 1.0]), torch.zeros(2)
    assert torch.equal(ops.lambda_op(a, b, b), a)
    assert ops.lambda_op(self_=a, class_=b, u68af_u5ea6=b, name_=2.0).tolist() == [2, 1]
    assert torch.equal(ops.lambda_op(a, b, -a, None_=False), -a)


@pytest.mark.parametrize(
    "offsets", [None, [], [counting(2), -counting(2)]], ids=["absent", "empty", "present"]
)
def test_lists_in_place_with_a_shared_input_and_an_optional_one(offsets, ops):
    tables, rows = [counting(3, 2), counting(2, 3).T], counting(3)
    expected = [t + rows[:, None] + o for t, o in zip(tables, offsets or [0.5] * 2, strict=True)]
    for name in "add_rows", "add_rows_":
        torch.library.opcheck(getattr(ops, name), (tables, rows, offsets))
    ops.add_rows_(tables, rows, offsets)
    assert all(map(torch.equal, tables, expected))
    for wrong in tables[0], counting(2, 3):
        with pytest.raises(ops.OperatorError):
            ops.add_rows_([tables[0], wrong], rows, offsets)
        assert torch.equal(tables[0], expected[0])


@pytest.mark.parametrize("name", ["decay", "decay_"])
def test_a_call_makes_few_more_python_calls_than_an_empty_operator(name, ops):
    """A new rate or step count must reuse the plan of the first call, which takes hundreds."""
    ours, x, m = getattr(ops, name), counting(6), counting(6)
    schema = "(" + str(ours.default._schema).partition("(")[2]
    results = (x.clone(), x.clone()) if name == "decay" else x.clone()
    mutated = ["m"] * (name == "decay_")
    torch.library.custom_op(
        f"empty::{name}", lambda *args, **kwargs: results, mutates_args=mutated, schema=schema
    )
    counts = []
    for operator in ours, getattr(torch.ops.empty, name):
        operator(x, m, RATE, 0.25, shift=1)
        counts.append(python_calls(operator, x.clone(), m.clone(), RATE, 0.75, shift=2))
    assert counts[0] <= counts[1] + 15 <= 3 * counts[1]


def test_threads_take_turns_on_the_model(ops):
    x = counting(3000)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: ops.decay(x, x, RATE, shift=n)[1], range(8))
    assert all(torch.equal(y, 3 * x + n) for n, y in enumerate(results))


def test_a_gradient_is_refused_until_one_is_registered(ops):
    x = counting(4).requires_grad_()
    with pytest.raises(RuntimeError, match="no autograd formula"):
        ops.convert(x).sum().backward()
    torch.library.register_autograd("my_ops::convert", lambda ctx, grad: grad)
    ops.convert(x).sum().backward()
    assert x.grad.tolist() == [1] * 4


@pytest.mark.parametrize("name", ["decay", "decay_"])
def test_opcheck_with_an_output_in_place_and_one_returned(name, ops):
    arguments = counting(3, 2), counting(2, 3).T, RATE
    outcomes = torch.library.opcheck(getattr(ops, name), arguments, {"shift": 1})
    assert set(outcomes.values()) == {"SUCCESS"}
