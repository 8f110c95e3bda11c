// Holds the shapes of a call to the patterns that its operator declares.
#pragma once

#include "shapes.h"

namespace bcast {

// That it is there, and has a valid shape.
bcast_status CheckDescriptor(const char* name, const bcast_tensor* given);

// For one that the caller passes, once those before it have passed.
bcast_status CheckAsDeclared(Span<Input> inputs, const Input& input);

// That no named extent stretches to the output's.
bcast_status CheckStretching(const Input& input, const bcast_shape& output);

// The factor's K is its axis `ofDepth`, and lies on none of the output's.
bcast_status CheckStretching(const Factor& factor, int ofDepth, const bcast_shape& output);

}  // namespace bcast
