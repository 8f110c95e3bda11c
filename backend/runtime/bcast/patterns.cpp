#include "patterns.h"

#include <inttypes.h>
#include <string.h>

#include <string>

#include "status.h"

namespace bcast {
namespace {

constexpr int64_t kLargestExtent = int64_t{1} << 62;

std::string ShowPattern(const Pattern& pattern)
{
    std::string text = pattern.leading == nullptr ? "" : pattern.leading;
    for (int i = 0; i < pattern.rank; ++i) {
        const Extent& extent = pattern.trailing[i];
        text += (text.empty() ? "" : ", ") + (extent.name == nullptr ? std::to_string(extent.size) : extent.name);
    }
    return "[" + text + "]";
}

bcast_status CheckPattern(const Input& input)
{
    const Pattern& pattern = input.declared;
    const bcast_shape& shape = input.given->shape;
    if (pattern.isScalar) {
        for (int i = 0; i < shape.rank; ++i) {
            if (shape.extents[i] != 1) {
                return Fail(BCAST_BAD_SHAPE, "'%s' is a scalar, not %s", input.name, Show(shape).c_str());
            }
        }
        return BCAST_OK;
    }
    bool matches = pattern.leading == nullptr ? shape.rank == pattern.rank : shape.rank >= pattern.rank;
    for (int i = 0; matches && i < pattern.rank; ++i) {
        const Extent& extent = pattern.trailing[i];
        matches = extent.name != nullptr || extent.size == ExtentOn(shape, i - pattern.rank);
    }
    return matches ? BCAST_OK
                   : Fail(BCAST_BAD_SHAPE, "'%s' is declared %s, but is given %s", input.name, ShowPattern(pattern).c_str(),
                          Show(shape).c_str());
}

// A place in a pattern is the index of a trailing extent, or this.
constexpr int kLeadingAxes = -1;

// Null unless a name or a "*name" stands there.
const char* VariableAt(const Pattern& pattern, int place)
{
    const char* name = place == kLeadingAxes ? pattern.leading : pattern.trailing[place].name;
    return name == nullptr || strcmp(name, "*") == 0 || strcmp(name, "?") == 0 ? nullptr : name;
}

bcast_shape ValueAt(const Input& input, int place)
{
    bcast_shape leading = input.given->shape;
    leading.rank -= input.declared.rank;
    return place == kLeadingAxes ? leading : bcast_shape{1, {input.given->shape.extents[leading.rank + place]}};
}

// A variable has everywhere the value that it has where it first stands.
bcast_status CheckVariable(Span<Input> inputs, const Input& input, int place)
{
    const char* variable = VariableAt(input.declared, place);
    for (const Input* first = inputs.begin(); variable != nullptr && first <= &input; ++first) {
        for (int firstPlace = kLeadingAxes; first->given != nullptr && firstPlace < first->declared.rank; ++firstPlace) {
            const char* name = VariableAt(first->declared, firstPlace);
            if (name != nullptr && strcmp(name, variable) == 0) {
                const bcast_shape there = ValueAt(*first, firstPlace), here = ValueAt(input, place);
                return AreEqual(there, here) ? BCAST_OK
                                             : Fail(BCAST_BAD_SHAPE, "'%s' is %s in '%s', but %s in '%s'", variable,
                                                    Show(there).c_str(), first->name, Show(here).c_str(), input.name);
            }
        }
    }
    return BCAST_OK;
}

// A named extent never stretches.
bcast_status CheckExtentKept(const Input& input, int place, int64_t inOutput)
{
    const char* variable = VariableAt(input.declared, place);
    return variable == nullptr || ValueAt(input, place).extents[0] == inOutput
               ? BCAST_OK
               : Fail(BCAST_BAD_SHAPE, "'%s' is 1 in '%s', and would stretch to %" PRId64, variable, input.name, inOutput);
}

}  // namespace

std::string Show(const bcast_shape& shape)
{
    Pattern pattern{};
    for (; pattern.rank < shape.rank; ++pattern.rank) {
        pattern.trailing[pattern.rank] = shape.extents[pattern.rank];
    }
    return ShowPattern(pattern);
}

bcast_status CheckDescriptor(const char* name, const bcast_tensor* given)
{
    if (given == nullptr) {
        return Fail(BCAST_NULL_POINTER, "the descriptor of '%s' is null", name);
    }
    const bcast_shape& shape = given->shape;
    if (shape.rank < 0 || shape.rank > BCAST_MAX_RANK) {
        return Fail(BCAST_BAD_SHAPE, "'%s' has rank %d, outside 0 to %d", name, shape.rank, BCAST_MAX_RANK);
    }
    for (int i = 0; i < shape.rank; ++i) {
        if (shape.extents[i] < 0 || shape.extents[i] > kLargestExtent) {
            return Fail(BCAST_BAD_SHAPE, "the shape of '%s' has an extent below 0 or above 2^62", name);
        }
    }
    return BCAST_OK;
}

bcast_status CheckAsDeclared(Span<Input> inputs, const Input& input)
{
    BCAST_TRY(CheckDescriptor(input.name, input.given));
    BCAST_TRY(CheckPattern(input));
    for (int place = kLeadingAxes; place < input.declared.rank; ++place) {
        BCAST_TRY(CheckVariable(inputs, input, place));
    }
    return BCAST_OK;
}

bcast_status CheckStretching(const Input& input, const bcast_shape& output)
{
    const Pattern& pattern = input.declared;
    for (int place = pattern.rank - 1; place >= 0 && !pattern.isViewed; --place) {
        const int axis = pattern.isPlaced ? pattern.axes[place] : place - pattern.rank;
        BCAST_TRY(axis == 0 ? BCAST_OK : CheckExtentKept(input, place, ExtentOn(output, axis)));
    }
    return BCAST_OK;
}

bcast_status CheckStretching(const Factor& factor, int ofDepth, const bcast_shape& output)
{
    for (int axis = -1; axis >= -output.rank; --axis) {
        if (const int place = factor.tensor->declared.rank + factor.StoredAxis(axis); place >= 0 && axis != ofDepth) {
            BCAST_TRY(CheckExtentKept(*factor.tensor, place, ExtentOn(output, axis)));
        }
    }
    return BCAST_OK;
}

}  // namespace bcast
