#include "host.h"

#include <string.h>

namespace bcast {
namespace {

uintptr_t StartOf(const bcast_tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.data); }

bool RangesOverlap(const Tensor& a, const Tensor& b)
{
    const uintptr_t ours = StartOf(*a.given), theirs = StartOf(*b.given);
    return ours <= theirs ? theirs - ours < ByteSize(*a.given) : ours - theirs < ByteSize(*b.given);
}

bool Overlap(const Tensor& a, const Tensor& b, const OverlapTests& tests)
{
    return a.given != nullptr && b.given != nullptr && !IsEmpty(a.shape) && !IsEmpty(b.shape) && tests.between(a, b);
}

bcast_status CheckData(const Tensor& tensor, bcast_dtype expected)
{
    const bcast_tensor& given = *tensor.given;
    const Dtype dtype = DtypeOf(expected);
    if (given.dtype != expected) {
        return Fail(BCAST_BAD_DTYPE, "'%s' has %s, but must have %s", tensor.name, DtypeOf(given.dtype).name, dtype.name);
    }
    if (given.data == nullptr && !IsEmpty(given.shape)) {
        return Fail(BCAST_NULL_POINTER, "the data of '%s' is null", tensor.name);
    }
    // Scales are copied in pairs.
    if (const size_t unit = expected == BCAST_E8M0 ? 2 : dtype.bytes; StartOf(given) % unit != 0) {
        return Fail(BCAST_MISALIGNED, "'%s' does not start on a multiple of %zu bytes", tensor.name, unit);
    }
    return BCAST_OK;
}

bcast_status BindOutput(const Output& output)
{
    BCAST_TRY(CheckDescriptor(output.name, output.given));
    if (!AreEqual(output.given->shape, output.tensor->shape)) {
        return Fail(BCAST_BAD_SHAPE, "'%s' is %s, but must be %s", output.name, Show(output.given->shape).c_str(),
                    Show(output.tensor->shape).c_str());
    }
    BCAST_TRY(CheckStrides(output.name, output.given));
    output.tensor->name = output.name;
    output.tensor->given = output.given;
    return CheckData(*output.tensor, output.dtype);
}

bcast_status CheckOverlap(const Output& output, Span<Input> inputs, Span<Output> outputs, const OverlapTests& tests)
{
    if (!IsEmpty(output.given->shape) && tests.within(*output.tensor)) {
        return Fail(BCAST_OVERLAP, "the output '%s' overlaps itself", output.name);
    }
    for (const Input& each : inputs) {
        const Tensor& input = *each.tensor;
        if (Overlap(*output.tensor, input, tests) &&
            !(output.inPlaceOf == &input && AreSame(output.given, input.given))) {
            return Fail(BCAST_OVERLAP, "the output '%s' overlaps the input '%s'", output.name, input.name);
        }
    }
    for (const Output* other = &output + 1; other != outputs.end(); ++other) {
        if (Overlap(*output.tensor, *other->tensor, tests)) {
            return Fail(BCAST_OVERLAP, "the outputs '%s' and '%s' overlap", output.name, other->name);
        }
    }
    return BCAST_OK;
}

}  // namespace

const OverlapTests kDenseOverlap = {RangesOverlap, [](const Tensor&) { return false; }};

bcast_status CheckTensors(Span<Input> inputs, Span<Output> outputs, const OverlapTests& tests)
{
    for (const Input& input : inputs) {
        BCAST_TRY(input.tensor->isPresent ? CheckData(*input.tensor, input.dtype) : BCAST_OK);
    }
    for (const Output& output : outputs) {
        BCAST_TRY(BindOutput(output));
    }
    for (const Output& output : outputs) {
        BCAST_TRY(CheckOverlap(output, inputs, outputs, tests));
    }
    return BCAST_OK;
}

bcast_status CheckWorkspace(void* workspace, size_t bytes, Span<Input> inputs, Span<Output> outputs,
                            const OverlapTests& tests)
{
    const bcast_tensor memory{workspace, BCAST_U8, {1, {static_cast<int64_t>(bytes)}}};
    if (workspace == nullptr) {
        return Fail(BCAST_NULL_POINTER, "the workspace is null");
    }
    if (StartOf(memory) % sizeof(int64_t) != 0) {
        return Fail(BCAST_MISALIGNED, "the workspace does not start on a multiple of %zu bytes", sizeof(int64_t));
    }
    Tensor whole("the workspace", memory.shape);
    whole.given = &memory;
    const auto checkApart = [&](const Tensor& tensor) {
        return Overlap(whole, tensor, tests) ? Fail(BCAST_OVERLAP, "'%s' overlaps the workspace", tensor.name)
                                             : BCAST_OK;
    };
    for (const Input& input : inputs) {
        BCAST_TRY(checkApart(*input.tensor));
    }
    for (const Output& output : outputs) {
        BCAST_TRY(checkApart(*output.tensor));
    }
    return BCAST_OK;
}

bcast_status StoreShape(Tensors outputs, bcast_shape* shape)
{
    const bcast_shape& first = outputs.begin()[0]->shape;
    for (const Tensor* output : outputs) {
        if (!AreEqual(output->shape, first)) {
            return Fail(BCAST_BAD_SHAPE, "the outputs are %s and %s, so only infer_shapes can give their shapes",
                        Show(first).c_str(), Show(output->shape).c_str());
        }
    }
    return StoreShapes({*outputs.begin()}, {shape});
}

bcast_status StoreShapes(Tensors outputs, std::initializer_list<bcast_shape*> shapes)
{
    if (std::count(shapes.begin(), shapes.end(), nullptr) != 0) {
        return Fail(BCAST_NULL_POINTER, "the pointer for the output shape is null");
    }
    for (size_t i = 0; i < shapes.size(); ++i) {
        *shapes.begin()[i] = outputs.begin()[i]->shape;
    }
    return BCAST_OK;
}

bcast_status ChooseMode(const char* name, const char* given, std::initializer_list<const char*> choices,
                        int64_t* index)
{
    if (given == nullptr) {
        return Fail(BCAST_NULL_POINTER, "the mode '%s' is null", name);
    }
    std::string listed;
    for (const char* const& choice : choices) {
        if (strcmp(choice, given) == 0) {
            *index = &choice - choices.begin();
            return BCAST_OK;
        }
        listed += (listed.empty() ? "'" : ", '") + std::string(choice) + "'";
    }
    return Fail(BCAST_BAD_ATTRIBUTE, "the mode '%s' has no choice '%s': choose from %s", name, given, listed.c_str());
}

size_t ByteSize(const bcast_tensor& tensor)
{
    const Dtype dtype = DtypeOf(tensor.dtype);
    return (dtype.bytes * ElementCount(tensor.shape) + dtype.perByte - 1) / dtype.perByte;
}

}  // namespace bcast
