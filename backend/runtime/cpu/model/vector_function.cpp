#include "vector_function.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "tensors.h"

namespace bcast_cpu {
namespace {

std::vector<RegisterAccess> registerAccesses;
BarrierCounts barriers;
int openScopes = 0;

// An Origin is the number of a node, which is one load, or a blend of two other origins.
struct OriginNode {
    size_t load;  // This indexes `registerAccesses`.
    bool isBlend;
    Origin parts[2];
    int reach;
};

std::vector<OriginNode> origins;

Origin NewOrigin(const OriginNode& node)
{
    origins.push_back(node);
    return static_cast<Origin>(origins.size() - 1);
}

// The iterations of one load or store become one range, as far as they adjoin.
std::vector<RegisterAccess> Joined(std::vector<RegisterAccess>& accesses)
{
    std::sort(accesses.begin(), accesses.end(), [](const RegisterAccess& a, const RegisterAccess& b) {
        return std::tie(a.isStore, a.call.line.number, a.start) < std::tie(b.isStore, b.call.line.number, b.start);
    });
    std::vector<RegisterAccess> ranges;
    for (const RegisterAccess& next : accesses) {
        RegisterAccess* last = ranges.empty() ? nullptr : &ranges.back();
        const bool isAlike =
            last != nullptr && last->isStore == next.isStore && last->call.line.number == next.call.line.number;
        if (isAlike && last->start <= next.start && next.start + next.needed <= last->start + last->needed &&
            next.start % next.alignment == 0 && next.start + next.fetched <= last->start + last->fetched) {
            continue;  // This load repeats an earlier one.
        }
        if (isAlike && kHasHouseRules && next.fetched == next.alignment && next.alignment == last->alignment &&
            next.alignment < kBlockBytes) {
            // The lanes of a generated gather or scatter stay in one tile, so their span stands for them all.
            last->fetched = last->needed = next.start + next.needed - last->start;
        } else if (isAlike && last->start + last->needed == next.start && last->needed % last->alignment == 0 &&
            (kHasHouseRules || next.start < EndOfBuffer(last->start))) {
            last->fetched = last->needed + next.fetched;
            last->needed += next.needed;
        } else {
            ranges.push_back(next);
        }
    }
    return ranges;
}

}  // namespace

VectorScope::VectorScope(const Call& call) : call_(call)
{
    if (openScopes++ == 0) {
        registerAccesses.clear();
        origins.clear();
        barriers = {};
        ForgetLineages();
    }
}

Origin NoteLoad(const Call& call, Address start, int64_t bytes, int64_t alignment, Lineage lineage,
                const void* wholeRegister)
{
    registerAccesses.push_back({false, call, start.offset, 0, bytes, lineage, barriers, alignment, wholeRegister});
    return NewOrigin({registerAccesses.size() - 1, false, {}, 0});
}

Origin NoteBlend(Origin a, Origin b) { return NewOrigin({0, true, {a, b}, 0}); }

void NoteUse(Origin origin, int reach)
{
    if (origin == kComputed || static_cast<size_t>(origin) >= origins.size() || reach <= origins[origin].reach) {
        return;
    }
    OriginNode& node = origins[origin];
    node.reach = reach;
    if (node.isBlend) {
        NoteUse(node.parts[0], reach);
        NoteUse(node.parts[1], reach);
    } else {
        RegisterAccess& load = registerAccesses[node.load];
        load.needed = load.fetched * reach / kRegisterBytes;
        // Hand-written code often computes on whole registers, and drops what lay past the buffer later.
        if (!kHasHouseRules) {
            load.needed = std::min(load.needed, EndOfBuffer(load.start) - load.start);
        }
    }
}

void NoteStore(const Call& call, Address start, int64_t bytes, int64_t alignment, Lineage lineage,
               const void* wholeRegister)
{
    StopIfEndless(registerAccesses.size());
    if (bytes != 0) {
        registerAccesses.push_back(
            {true, call, start.offset, bytes, bytes, lineage, barriers, alignment, wholeRegister});
    }
}

void NoteBarrier(bool isAfterStores, bool isBeforeStores) { ++barriers.between[isAfterStores][isBeforeStores]; }

VectorScope::~VectorScope()
{
    if (--openScopes != 0) {
        return;
    }
    const Work work("V", call_.name, call_.line);
    if (!kHasHouseRules) {
        work.AllowsOverlap();
        Record("vector-function");
    }
    CheckOrder(registerAccesses);
    for (const RegisterAccess& range : Joined(registerAccesses)) {
        if (range.isStore) {
            work.Writes(InUb(range.start), range.needed, range.alignment);
        } else {
            work.Reads(InUb(range.start), range.needed, range.alignment, range.fetched - range.needed);
        }
    }
}

}  // namespace bcast_cpu
