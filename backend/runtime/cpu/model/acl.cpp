// The ACL runtime of one device. It is stricter than the real one: a call out of order is refused.
//
// BCAST_CPU_CORES is the number of vector cores that the device reports.
// BCAST_CPU_FAIL_CALL=N makes the Nth ACL call fail, counting from 1.
#include "../acl/acl.h"

#include <stdio.h>
#include <stdlib.h>

#include <list>
#include <memory>
#include <vector>

#include "launch.h"
#include "memory.h"
#include "trace.h"

namespace bcast_cpu {
namespace {

using Stream = std::vector<std::unique_ptr<const Launch>>;

// In the order of `KernelKind`, with the attribute that says how many blocks a launch may have.
constexpr struct {
    const char* name;
    const char* attribute;
} kKinds[] = {
    {"vector", "ACL_DEV_ATTR_VECTOR_CORE_NUM"},
    {"Cube", "ACL_DEV_ATTR_CUBE_CORE_NUM"},
    {"mixed", "ACL_DEV_ATTR_AICORE_CORE_NUM"},
};

enum class Stage { kFresh, kInitialised, kDeviceSet, kFinalised };

long long Setting(const char* name, long long otherwise)
{
    const char* text = getenv(name);
    if (text == nullptr) {
        return otherwise;
    }
    char* end = nullptr;
    const long long value = strtoll(text, &end, 10);
    if (end == text || *end != '\0' || value < 0) {
        fprintf(stderr, "error: %s must be a whole number, not '%s'\n", name, text);
        _Exit(EXIT_FAILURE);
    }
    return value;
}

struct Device {
    ~Device()
    {
        if (stage == Stage::kInitialised || stage == Stage::kDeviceSet) {
            Fault("leak", "the program ends before aclFinalize, with %zu allocations, %zu streams and %s device set",
                  GmAllocations(), streams.size(), stage == Stage::kDeviceSet ? "the" : "no");
        }
    }

    // A null handle is the default stream.
    Stream* Find(aclrtStream handle)
    {
        for (Stream& stream : streams) {
            if (&stream == handle) {
                return &stream;
            }
        }
        return handle == nullptr ? &defaultStream : nullptr;
    }

    bool IsBusy() const
    {
        bool isBusy = !defaultStream.empty();
        for (const Stream& stream : streams) {
            isBusy |= !stream.empty();
        }
        return isBusy;
    }

    // An AI core has one Cube core and two vector cores.
    long long CoresFor(KernelKind kind) const
    {
        return kind == kVectorKernel || vectorCores == 1 ? vectorCores : vectorCores / 2;
    }

    const long long vectorCores = Setting("BCAST_CPU_CORES", kVectorCores);
    const long long failingCall = Setting("BCAST_CPU_FAIL_CALL", 0);
    long long calls = 0;
    Stage stage = Stage::kFresh;
    bool wasAskedFor[kKernelKinds] = {};
    bool hasFaulted = false;  // in a way that the next synchronisation reports
    Stream defaultStream;
    std::list<Stream> streams;
} device;

// One call to the runtime. The first of its requirements that is not met refuses it.
class AclCall {
public:
    AclCall(const char* name, Stage needed) : name_(name), isInjected_(++device.calls == device.failingCall)
    {
        Record("acl %s", name);
        Require(device.stage != Stage::kFinalised, "comes after aclFinalize");
        Require(device.stage >= needed || device.stage != Stage::kFresh, "comes before aclInit");
        Require(device.stage >= needed, "comes before aclrtSetDevice, or after aclrtResetDevice");
    }

    AclCall& Require(bool condition, const char* problem)
    {
        if (!isRefused_ && !condition) {
            Fault("ACL misuse", "%s %s", name_, problem);
            isRefused_ = true;
        }
        return *this;
    }

    AclCall& RequireIdle() { return Require(!device.IsBusy(), "comes before aclrtSynchronizeStream"); }

    // For a call that has no effect when it fails.
    template <typename Effect>
    aclError Do(Effect effect)
    {
        return isInjected_ ? ACL_ERROR_INTERNAL_ERROR : Release(effect);
    }

    // An injected failure still releases, so whatever leaks afterwards is the caller's doing.
    template <typename Effect>
    aclError Release(Effect effect)
    {
        if (!isRefused_) {
            effect();
        }
        return isRefused_ ? ACL_ERROR_INVALID_PARAM : isInjected_ ? ACL_ERROR_INTERNAL_ERROR : ACL_SUCCESS;
    }

private:
    const char* name_;
    bool isInjected_;
    bool isRefused_ = false;
};

constexpr const char* kNullPointer = "is given a null pointer";
constexpr const char* kUnknownDevice = "names a device other than 0";
constexpr const char* kUnknownStream = "is given a stream that does not exist";

}  // namespace

void Enqueue(void* handle, const Launch* launch)
{
    std::unique_ptr<const Launch> owned(launch);
    Stream* stream = device.Find(handle);
    const int64_t faults = FaultCount();
    const KernelKind kind = launch->name.kind;
    if (device.stage != Stage::kDeviceSet || stream == nullptr) {
        Fault("bad launch", "the kernel is launched with no device set, or on a stream that does not exist");
    } else if (launch->blocks < 1 || launch->blocks > device.CoresFor(kind)) {
        Fault("bad launch", "the kernel is launched on %u cores, and the device has %lld", launch->blocks,
              device.CoresFor(kind));
    } else if (!device.wasAskedFor[kind]) {
        Fault("bad launch", "a %s kernel is launched, but the host never asked for %s", kKinds[kind].name,
              kKinds[kind].attribute);
    } else {
        stream->push_back(std::move(owned));
    }
    device.hasFaulted |= FaultCount() != faults;
}

// With C linkage, these are the functions that acl.h declares, whatever the namespace.
extern "C" {

aclError aclInit(const char*)
{
    return AclCall("aclInit", Stage::kFresh)
        .Require(device.stage == Stage::kFresh, "is called twice")
        .Do([] { device.stage = Stage::kInitialised; });
}

aclError aclFinalize()
{
    return AclCall("aclFinalize", Stage::kInitialised)
        .Require(device.stage == Stage::kInitialised, "comes before aclrtResetDevice")
        .Release([] { device.stage = Stage::kFinalised; });
}

aclError aclrtSetDevice(int32_t deviceId)
{
    return AclCall("aclrtSetDevice", Stage::kInitialised)
        .Require(deviceId == 0, kUnknownDevice)
        .Do([] { device.stage = Stage::kDeviceSet; });
}

aclError aclrtResetDevice(int32_t deviceId)
{
    return AclCall("aclrtResetDevice", Stage::kDeviceSet)
        .Require(deviceId == 0, kUnknownDevice)
        .RequireIdle()
        .Require(GmAllocations() == 0, "comes before an aclrtFree")
        .Require(device.streams.empty(), "comes before an aclrtDestroyStream")
        .Release([] { device.stage = Stage::kInitialised; });
}

aclError aclrtGetDevice(int32_t* deviceId)
{
    return AclCall("aclrtGetDevice", Stage::kDeviceSet)
        .Require(deviceId != nullptr, kNullPointer)
        .Do([&] { *deviceId = 0; });
}

aclError aclrtGetDeviceInfo(uint32_t deviceId, aclrtDevAttr attr, int64_t* value)
{
    const KernelKind kind = attr == ACL_DEV_ATTR_VECTOR_CORE_NUM ? kVectorKernel
                            : attr == ACL_DEV_ATTR_CUBE_CORE_NUM ? kCubeKernel
                                                                 : kMixedKernel;
    return AclCall("aclrtGetDeviceInfo", Stage::kDeviceSet)
        .Require(deviceId == 0, kUnknownDevice)
        .Require(value != nullptr, kNullPointer)
        .Require(kind != kMixedKernel || attr == ACL_DEV_ATTR_AICORE_CORE_NUM, "asks for an unknown attribute")
        .Do([&] {
            *value = device.CoresFor(kind);
            device.wasAskedFor[kind] = true;
        });
}

aclError aclrtCreateStream(aclrtStream* stream)
{
    return AclCall("aclrtCreateStream", Stage::kDeviceSet)
        .Require(stream != nullptr, kNullPointer)
        .Do([&] { *stream = &device.streams.emplace_back(); });
}

aclError aclrtSynchronizeStream(aclrtStream handle)
{
    Stream* stream = device.Find(handle);
    const int64_t faults = FaultCount();
    const aclError code = AclCall("aclrtSynchronizeStream", Stage::kDeviceSet)
        .Require(stream != nullptr, kUnknownStream)
        .Do([&] {
            for (const auto& launch : *stream) {
                launch->Run();
            }
        });
    if (stream != nullptr) {
        stream->clear();
    }
    // With a trace, the checker reports a kernel's faults, beside those that only it can find.
    const bool hasFaulted = device.hasFaulted || (FaultCount() != faults && !IsTracing());
    device.hasFaulted = false;
    return code == ACL_SUCCESS && hasFaulted ? ACL_ERROR_INTERNAL_ERROR : code;
}

aclError aclrtDestroyStream(aclrtStream handle)
{
    const Stream* stream = handle == nullptr ? nullptr : device.Find(handle);
    return AclCall("aclrtDestroyStream", Stage::kDeviceSet)
        .Require(stream != nullptr, kUnknownStream)
        .Require(stream == nullptr || stream->empty(), "comes before aclrtSynchronizeStream")
        .Release([&] { device.streams.remove_if([&](const Stream& each) { return &each == stream; }); });
}

aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy)
{
    const aclError code = AclCall("aclrtMalloc", Stage::kDeviceSet)
        .Require(devPtr != nullptr, kNullPointer)
        .Require(size != 0, "is asked for no bytes")
        .Do([&] { *devPtr = AllocateGm(size); });
    if (code != ACL_SUCCESS || *devPtr == nullptr) {
        return code != ACL_SUCCESS ? code : ACL_ERROR_BAD_ALLOC;
    }
    Record("allocation %zu", size);
    return ACL_SUCCESS;
}

aclError aclrtFree(void* devPtr)
{
    const Address address = InGm(devPtr);
    return AclCall("aclrtFree", Stage::kDeviceSet)
        .Require(address.memory->id != kNowhereId && address.offset == 0, "is given no live pointer from aclrtMalloc")
        .RequireIdle()
        .Release([&] { FreeGm(devPtr); });
}

aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind kind)
{
    const bool isUpload = kind == ACL_MEMCPY_HOST_TO_DEVICE;
    const Address onDevice = InGm(isUpload ? dst : src);
    return AclCall("aclrtMemcpy", Stage::kDeviceSet)
        .Require(dst != nullptr && src != nullptr, kNullPointer)
        .Require(count <= destMax, "is given a count above destMax")
        .Require(onDevice.Holds(static_cast<int64_t>(count)), "reaches outside the device's memory")
        .RequireIdle()
        .Do([&] {
            memcpy(dst, src, count);
            if (isUpload && count != 0) {
                memset(onDevice.memory->undefined + onDevice.offset, 0, count);
            }
        });
}

}  // extern "C"
}  // namespace bcast_cpu
