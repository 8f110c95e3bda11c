#include "launch.h"

#include <inttypes.h>

#include <list>
#include <memory>
#include <vector>

#include "tasks.h"
#include "tensors.h"

namespace bcast_cpu {
namespace {

// The memories of one block, which each block of a launch uses in turn.
class BlockMemories {
public:
    explicit BlockMemories(KernelKind kind)
    {
        const bool hasCube = kind != kVectorKernel;
        fresh_.ubs[0] = Make(kUbId, kind != kCubeKernel ? kPhysicalUbBytes : 0);
        fresh_.ubs[1] = Make(kUbId, kind == kMixedKernel ? kPhysicalUbBytes : 0);
        int id = kL1Id;
        for (const int bytes : {kL1Bytes, kL0ABytes, kL0BBytes, kL0CBytes, kL0ABytes / kScaleAddressRatio,
                                kL0BBytes / kScaleAddressRatio}) {
            fresh_.ofCube[kL1Id - id] = Make(id, hasCube ? bytes : 0);
            --id;
        }
    }

    Block Start(int64_t index)
    {
        for (const Storage& each : storage_) {
            const Memory whole{kNowhereId, 0, each.data.get(), each.data.get() + each.bytes};
            Spoil({&whole, 0}, each.bytes);
        }
        fresh_.index = index;
        return fresh_;
    }

private:
    Memory Make(int id, int64_t bytes)
    {
        if (bytes == 0) {
            return {id, 0, nullptr, nullptr};
        }
        // The marks of undefined bits follow the data. `Start` fills both, so they are not zeroed here.
        unsigned char* data = new unsigned char[2 * bytes];
        storage_.push_back({std::unique_ptr<unsigned char[]>(data), bytes});
        return {id, bytes, data, data + bytes};
    }

    struct Storage {
        std::unique_ptr<unsigned char[]> data;
        int64_t bytes;
    };

    std::vector<Storage> storage_;
    Block fresh_{};
};

std::vector<Core> CoresOf(const Launch& launch, Block& block)
{
    if (launch.name.kind == kVectorKernel) {
        return {{"core", block.index, launch.blocks, &block}};
    }
    const bool isMixed = launch.name.kind == kMixedKernel;
    std::vector<Core> cores{{"Cube core", block.index, launch.blocks, &block, isMixed, true}};
    for (int half = 0; half < 2 && isMixed; ++half) {
        cores.push_back({"vector core", 2 * block.index + half, launch.blocks, &block, isMixed, false, half});
    }
    return cores;
}

}  // namespace

// The blocks of one launch. A task runs one after another, and another task starts if one waits.
class Grid {
public:
    explicit Grid(const Launch& launch) : launch_(launch) {}

    // Destroying a helper waits for it, and it may add further ones until it ends.
    ~Grid()
    {
        while (!helpers_.empty()) {
            std::list<Task> first;
            first.splice(first.end(), helpers_, helpers_.begin());
        }
    }

    void RunBlocks()
    {
        BlockMemories memories(launch_.name.kind);
        while (started_ < launch_.blocks) {
            Block block = memories.Start(started_++);
            block.grid = this;
            RunCores(CoresOf(launch_, block));
        }
    }

    void AddHelper()
    {
        if (started_ < launch_.blocks && !isHelperComing_) {
            isHelperComing_ = true;
            helpers_.emplace_back(runningRank, [this] {
                isHelperComing_ = false;
                RunBlocks();
            });
        }
    }

    void Meet(const Call& call, int64_t blocks)
    {
        const int64_t needed = (arrivals_++ / blocks + 1) * blocks;
        AddHelper();
        WaitUntil(call, [&] { return arrivals_ >= needed; });
    }

private:
    void RunCores(const std::vector<Core>& cores) const
    {
        const std::function<void()> body = [this] { launch_.RunToEnd(); };
        if (cores.size() == 1) {
            return RunAs(cores[0], body);
        }
        std::list<Task> tasks;
        for (const Core& core : cores) {
            tasks.emplace_back(runningRank, [&] { RunAs(core, body); });
        }
    }

    const Launch& launch_;
    uint32_t started_ = 0;
    int64_t arrivals_ = 0;  // This counts the arrivals at every SyncAll.
    bool isHelperComing_ = false;
    std::list<Task> helpers_;
};

void StartAnotherBlock() { runningCore.block->grid->AddHelper(); }

void MeetAllBlocks(Line line, int64_t blocks)
{
    blocks = blocks == 0 ? runningCore.blockCount : blocks;
    const Call call{"SyncAll", line};
    if (call.IsOn(Side::kVector) && call.Lacks("a barrier in a mixed kernel", runningCore.isMixed)) {
        Record("sync-all %d %" PRId64, SiteOf(line), blocks);
        runningCore.isDrained = true;
        runningCore.block->grid->Meet(call, blocks);
    }
}

void Launch::Run() const
{
    Record("launch %d %s", SiteOf(name.line), name.function);
    Grid(*this).RunBlocks();
    Record("launch-end");
}

void Launch::RunToEnd() const
{
    ForgetBuffers();
    RunOnCore();
    if (kHasHouseRules && !runningCore.isDrained) {
        Fault("missing call", "on %s %" PRId64 ", %s ends without PipeBarrier<PIPE_ALL>", runningCore.name,
              runningCore.index, name.function);
    }
}

}  // namespace bcast_cpu
