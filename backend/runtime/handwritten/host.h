// What a hand-written host calls: launches, further ACL calls, and those of the vendor's kernel unit tests.
#pragma once

#include <functional>

#include "acl/acl.h"
#include "model/launch.h"

// `bcast check` rewrites `kernel<<<...>>>` to the same call.
#define ICPU_RUN_KF(kernel, blocks, ...)                                                                     \
    bcast_cpu::LauncherOf(                                                                                   \
        {#kernel, bcast_cpu::Line::OfCaller()}, [&](auto&... bcastArguments) { kernel(bcastArguments...); }, \
        blocks)(__VA_ARGS__)

#define ICPU_SET_TILING_KEY(key) (bcast_cpu::tilingKey = (key))

namespace bcast_cpu {

inline uint64_t tilingKey = 0;

struct LaunchSite {
    const char* kernel;
    Line line;
};

// Ends the program. This is the body of a device function that the model cannot build.
[[noreturn]] void Refuse(const char* problem);

// Runs the kernel on every block before it returns.
void RunLaunch(LaunchSite site, uint32_t blocks, aclrtStream stream, const std::function<void()>& kernel);

// The second argument between the angle brackets matters only to SIMT kernels.
template <typename Kernel, typename Unused = int>
auto LauncherOf(LaunchSite site, Kernel kernel, uint32_t blocks, Unused = {}, aclrtStream stream = nullptr)
{
    return [=](auto&&... arguments) { RunLaunch(site, blocks, stream, [&] { kernel(arguments...); }); };
}

}  // namespace bcast_cpu

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE, MIX_AIC_1_1 };

namespace AscendC {

using ::KernelMode;

// The host reads and writes this memory directly, so all of it counts as defined.
void* GmAlloc(size_t size);
void GmFree(void* pointer);

// A test that sets no mode, or a mixed one, still means the vector cores unless its kernel says otherwise.
inline void SetKernelMode(KernelMode) {}

}  // namespace AscendC

using aclrtContext = void*;
using aclrtEvent = void*;
using aclFloat16 = uint16_t;

inline constexpr aclError ACL_ERROR_NONE = ACL_SUCCESS;
inline constexpr uint32_t ACL_EVENT_SYNC = 1, ACL_EVENT_TIME_LINE = 8;

// The vendor's hosts and tests use these two from its library of safe string functions.
inline constexpr int EOK = 0;
int memset_s(void* dst, size_t capacity, int value, size_t count);
int memcpy_s(void* dst, size_t capacity, const void* src, size_t count);

// A launch has ended when it returns, so calls that wait, or that order streams, have nothing to do.
extern "C" {

aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId);
inline aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t)
{
    return aclrtSynchronizeStream(stream);
}
inline const char* aclGetRecentErrMsg() { return nullptr; }

// An event holds the time at which it was recorded. That times the model, and not the chip.
aclError aclrtCreateEvent(aclrtEvent* event);
inline aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
inline aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
aclError aclrtDestroyEvent(aclrtEvent event);
aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream);
aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end);
inline aclError aclrtResetEvent(aclrtEvent, aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeEvent(aclrtEvent) { return ACL_SUCCESS; }
inline aclError aclrtStreamWaitEvent(aclrtStream, aclrtEvent) { return ACL_SUCCESS; }

aclError aclrtMallocHost(void** pointer, size_t size);
aclError aclrtFreeHost(void* pointer);
aclError aclrtMemset(void* pointer, size_t maxCount, int32_t value, size_t count);

inline aclError aclrtMemsetAsync(void* pointer, size_t maxCount, int32_t value, size_t count, aclrtStream)
{
    return aclrtMemset(pointer, maxCount, value, count);
}

inline aclError aclrtMemcpyAsync(void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind,
                                 aclrtStream)
{
    return aclrtMemcpy(dst, destMax, src, count, kind);
}

float aclFloat16ToFloat(aclFloat16 bits);
aclFloat16 aclFloatToFloat16(float value);

}  // extern "C"
