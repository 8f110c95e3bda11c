#include "overlap.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace bcast {
namespace {

// Searches for a sum of strides, each taken at most so many times, that lies in a given range.
class SumSearch {
public:
    void Add(int64_t stride, int64_t most)
    {
        const auto place = std::find_if(terms_.begin(), terms_.end(), [&](Term t) { return t.stride <= stride; });
        if (place != terms_.end() && place->stride == stride) {
            place->most += most;
        } else if (stride != 0) {
            terms_.insert(place, {stride, most});
        }
    }

    // It takes the terms from `first` on, and tries each count of the longest stride that the others could complete.
    bool MayReach(int64_t low, int64_t high, size_t first = 0)
    {
        int64_t divisor = 0, rest = 0;
        for (size_t i = first; i < terms_.size(); ++i) {
            divisor = std::gcd(divisor, terms_[i].stride);
            rest += i == first ? 0 : terms_[i].stride * terms_[i].most;
        }
        if (low <= 0 || divisor == 0 || high / divisor * divisor < low) {
            return low <= 0 && high >= 0;
        }
        const auto [stride, most] = terms_[first];
        const int64_t least = low <= rest ? 0 : (low - rest + stride - 1) / stride;
        for (int64_t n = std::min(most, high / stride); n >= least; --n) {
            if (--stepsLeft_ < 0 || MayReach(low - n * stride, high - n * stride, first + 1)) {
                return true;
            }
        }
        return false;
    }

private:
    struct Term {
        int64_t stride, most;
    };

    std::vector<Term> terms_;  // The longest stride comes first.
    int stepsLeft_ = 1 << 14;
};

Layout LayoutOfRoot(const Tensor& tensor)
{
    Layout layout;
    tensor.FindLayout(layout);
    return layout;
}

bool StridedTensorsOverlap(const Tensor& a, const Tensor& b)
{
    if (a.given.strides == nullptr && b.given.strides == nullptr) {
        return kDenseOverlap.between(a, b);
    }
    const auto start = [](const Tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.given->data); };
    const auto bytes = [](const Tensor& tensor) { return static_cast<int64_t>(DtypeOf(tensor.given->dtype).bytes); };
    return MayOverlap({LayoutOfRoot(a), start(a), bytes(a)}, {LayoutOfRoot(b), start(b), bytes(b)});
}

bool OverlapsItself(const Tensor& tensor)
{
    return tensor.given.strides != nullptr && MayOverlapItself(LayoutOfRoot(tensor));
}

}  // namespace

const OverlapTests kStridedOverlap = {StridedTensorsOverlap, OverlapsItself};

bool MayOverlap(const Memory& a, const Memory& b)
{
    // An element of `a` is some strides after its first, and one of `b` is some strides before its last.
    // So they start at the same byte if all those strides add up to `distance`.
    const uintptr_t first = a.base + a.layout.offset * a.elementBytes;
    const int64_t reachOfA = a.layout.Reach() * a.elementBytes, reachOfB = b.layout.Reach() * b.elementBytes;
    const auto distance = static_cast<int64_t>(b.base + b.layout.offset * b.elementBytes + reachOfB - first);
    if (distance <= -b.elementBytes || distance >= reachOfA + reachOfB + a.elementBytes) {
        return false;
    }
    SumSearch search;
    for (const Memory* each : {&a, &b}) {
        for (const Loop& loop : each->layout) {
            search.Add(loop.stride * each->elementBytes, loop.extent - 1);
        }
    }
    return search.MayReach(distance - (a.elementBytes - 1), distance + (b.elementBytes - 1));
}

bool MayOverlapItself(const Layout& layout)
{
    // Two elements first differ in some loop, so it is enough to compare each loop's first step with its others.
    for (const Loop* loop = layout.begin(); loop != layout.end(); ++loop) {
        Layout firstStep, laterSteps;
        std::for_each(loop + 1, layout.end(), [&](Loop inner) { firstStep.Append(inner); });
        laterSteps.offset = loop->stride;
        laterSteps.Append({loop->extent - 1, loop->stride});
        laterSteps.Append(firstStep);
        if (MayOverlap({firstStep}, {laterSteps})) {
            return true;
        }
    }
    return false;
}

}  // namespace bcast
