// Runs cores that wait for each other: one at a time, in a fixed order.
#pragma once

#include <functional>
#include <vector>

#include "core.h"

namespace bcast_cpu {

// Runs `body` as each of `cores`, until each has ended or, in a deadlock, none of the rest may go on.
void TakeTurns(const std::vector<Core>& cores, const std::function<void()>& body);

// Lets the other cores run. In a deadlock it does not return.
void WaitUntil(const Call& call, const std::function<bool()>& mayGoOn);

}  // namespace bcast_cpu
