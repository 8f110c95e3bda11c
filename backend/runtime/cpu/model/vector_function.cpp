#include "vector_function.h"

#include <algorithm>
#include <tuple>
#include <vector>

namespace bcast_cpu {
namespace {

std::vector<RegisterAccess> registerAccesses;
BarrierCounts barriers;

// What an Origin numbers: one load, or a blend of two other origins.
struct OriginNode {
    size_t load;  // in `registerAccesses`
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

// The trips of one load or store become one range, as far as they adjoin.
std::vector<RegisterAccess> Joined(std::vector<RegisterAccess>& accesses)
{
    std::sort(accesses.begin(), accesses.end(), [](const RegisterAccess& a, const RegisterAccess& b) {
        return std::tie(a.isStore, a.line, a.start) < std::tie(b.isStore, b.line, b.start);
    });
    std::vector<RegisterAccess> ranges;
    for (const RegisterAccess& next : accesses) {
        RegisterAccess* last = ranges.empty() ? nullptr : &ranges.back();
        const bool isAlike = last != nullptr && last->isStore == next.isStore && last->line == next.line;
        if (isAlike && last->start <= next.start && next.start + next.needed <= last->start + last->needed &&
            next.start % next.alignment == 0 && next.start + next.fetched <= last->start + last->fetched) {
            continue;  // a load that repeats
        }
        if (isAlike && last->start + last->needed == next.start && last->needed % last->alignment == 0) {
            last->fetched = last->needed + next.fetched;
            last->needed += next.needed;
        } else {
            ranges.push_back(next);
        }
    }
    return ranges;
}

}  // namespace

void BeginVectorFunction()
{
    registerAccesses.clear();
    origins.clear();
    barriers = {};
    ForgetLineages();
}

Origin NoteLoad(Address start, int64_t bytes, Lineage lineage, Line line)
{
    registerAccesses.push_back({false, line, start.offset, 0, bytes, lineage, barriers});
    return NewOrigin({registerAccesses.size() - 1, false, {}, 0});
}

Origin NoteBroadcast(Address start, int64_t bytes, Lineage lineage, Line line)
{
    registerAccesses.push_back({false, line, start.offset, bytes, bytes, lineage, barriers, bytes});
    return kComputed;
}

Origin NoteBlend(Origin a, Origin b) { return NewOrigin({0, true, {a, b}, 0}); }

void NoteUse(Origin origin, int reach)
{
    if (origin == kComputed || reach <= origins.at(origin).reach) {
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
    }
}

void NoteStore(Address start, int64_t bytes, Lineage lineage, Line line)
{
    StopIfEndless(registerAccesses.size());
    if (bytes != 0) {
        registerAccesses.push_back({true, line, start.offset, bytes, bytes, lineage, barriers});
    }
}

void NoteBarrier(bool isAfterStores, bool isBeforeStores) { ++barriers.between[isAfterStores][isBeforeStores]; }

void EndVectorFunction(Line line)
{
    const Work work("V", "asc_vf_call", line);
    CheckOrder(registerAccesses);
    for (const RegisterAccess& range : Joined(registerAccesses)) {
        if (range.isStore) {
            work.Writes(InUb(range.start), range.needed, kBlockBytes);
        } else {
            work.Reads(InUb(range.start), range.needed, range.alignment, range.fetched - range.needed);
        }
    }
}

}  // namespace bcast_cpu
