// What a launch asks of ACL: how many cores it may take, and whether its kernel was queued.
#pragma once

#include "acl/acl.h"
#include "status.h"

namespace bcast {

bcast_status CheckAcl(const char* call, aclError code);

// All that the calling thread's device has. The device must already be set.
bcast_status DeviceCoreCount(aclrtDevAttr kind, int64_t* cores);

// Those that a launch on `stream` may take: no more than the resource limits of that stream and of
// the calling thread allow. A limit can change at any time, so each launch asks again.
bcast_status CoreCount(aclrtDevAttr kind, aclrtStream stream, int64_t* cores);

// A launch has no result: a refusal only sets the thread's last error, which a success leaves as it
// is. An older error with the same code would hide a refusal, so the first of these moves it to
// bcast_take_earlier_acl_error. They go straight before and after a launch.
void SetAsideEarlierError();
bcast_status CheckQueued(const char* kernel);

}  // namespace bcast
