#include "host.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <chrono>

#include "core_state.h"
#include "grid_sync.h"
#include "language.h"
#include "model/device.h"
#include "model/numerics.h"

namespace bcast_cpu {

using EventTime = std::chrono::steady_clock::time_point;

void Refuse(const char* problem)
{
    Fault("unsupported", "%s", problem);
    fflush(nullptr);
    _Exit(EXIT_FAILURE);
}

void RunLaunch(LaunchSite site, uint32_t blocks, aclrtStream stream, const std::function<void()>& kernel)
{
    ForgetMessages();
    Enqueue(stream, new LaunchOf(blocks, {site.kernel, site.line, kVectorKernel}, [&] {
        coreState = {};
        block_idx = runningCore.index;
        block_num = runningCore.blockCount;
        kernel();
    }));
}

}  // namespace bcast_cpu

void* AscendC::GmAlloc(size_t size)
{
    void* pointer = nullptr;
    if (aclrtMalloc(&pointer, size == 0 ? 1 : size, ACL_MEM_MALLOC_HUGE_FIRST) == ACL_SUCCESS) {
        aclrtMemset(pointer, size, 0, size);
    }
    return pointer;
}

void AscendC::GmFree(void* pointer) { aclrtFree(pointer); }

aclError aclrtCreateContext(aclrtContext* context, int32_t)
{
    *context = &bcast_cpu::Device::Own();
    return ACL_SUCCESS;
}

aclError aclrtCreateEvent(aclrtEvent* event)
{
    *event = new bcast_cpu::EventTime;
    return ACL_SUCCESS;
}

aclError aclrtDestroyEvent(aclrtEvent event)
{
    delete static_cast<bcast_cpu::EventTime*>(event);
    return ACL_SUCCESS;
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream)
{
    *static_cast<bcast_cpu::EventTime*>(event) = std::chrono::steady_clock::now();
    return ACL_SUCCESS;
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end)
{
    const auto elapsed = *static_cast<bcast_cpu::EventTime*>(end) - *static_cast<bcast_cpu::EventTime*>(start);
    *milliseconds = std::chrono::duration<float, std::milli>(elapsed).count();
    return ACL_SUCCESS;
}

int memset_s(void* dst, size_t capacity, int value, size_t count)
{
    memset(dst, value, count < capacity ? count : capacity);
    return count <= capacity ? EOK : ERANGE;
}

int memcpy_s(void* dst, size_t capacity, const void* src, size_t count)
{
    if (count > capacity) {
        return memset_s(dst, capacity, 0, count);
    }
    memcpy(dst, src, count);
    return EOK;
}

aclError aclrtMallocHost(void** pointer, size_t size)
{
    *pointer = calloc(size, 1);
    return *pointer == nullptr ? ACL_ERROR_BAD_ALLOC : ACL_SUCCESS;
}

aclError aclrtFreeHost(void* pointer)
{
    free(pointer);
    return ACL_SUCCESS;
}

aclError aclrtMemset(void* pointer, size_t maxCount, int32_t value, size_t count)
{
    const bcast_cpu::Address start = bcast_cpu::InGm(pointer);
    const bool isInGm = start.memory->id != bcast_cpu::kNowhereId;
    if (pointer == nullptr || count > maxCount || (isInGm && !start.Holds(count))) {
        bcast_cpu::Fault("ACL misuse", "aclrtMemset reaches outside its memory");
        return ACL_ERROR_INVALID_PARAM;
    }
    memset(pointer, value, count);
    if (isInGm) {
        memset(start.memory->undefined + start.offset, 0, count);
    }
    return ACL_SUCCESS;
}

float aclFloat16ToFloat(aclFloat16 bits)
{
    half value;
    memcpy(static_cast<void*>(&value), &bits, sizeof bits);
    return value;
}

aclFloat16 aclFloatToFloat16(float value)
{
    const half narrow = value;
    aclFloat16 bits;
    memcpy(&bits, &narrow, sizeof bits);
    return bits;
}
