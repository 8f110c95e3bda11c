// Everything that a hand-written program sees. `bcast check` precompiles this header and puts it
// before each file, so the vendor's headers that a program includes are empty.
//
// The calls that generated kernels make too are in ../cpu/model. This folder adds the rest.
#pragma once

// Hosts mostly include these, which are slow to parse.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <cfloat>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "atomics.h"
#include "copy_forms.h"
#include "debugging.h"
#include "element_types.h"
#include "function_pointers.h"
#include "grid_sync.h"
#include "host.h"
#include "language.h"
#include "math_library.h"
#include "model/spreading.h"
#include "pipe_sync.h"
#include "queues.h"
#include "scalar_calls.h"
#include "sorting.h"
#include "tensor_forms.h"
#include "tensor_lists.h"
#include "tensor_moves.h"
#include "tensor_operators.h"
#include "tensor_selection.h"
#include "tiling.h"

#if BCAST_CPU_HAS_REGISTERS
#include "register_aliases.h"
#endif
