// Lets a kernel pass a call as a function pointer, as in `Apply<Exp>`.
//
// The model's calls end in a parameter for the caller's line, so they do not have the vendor's types.
#pragma once

#include "math_library.h"
#include "tensor_forms.h"

namespace AscendC {

// `First` is a reference only when it is deduced from a pointer's type, so no plain call comes here.
#define BCAST_ADDRESSABLE(Name)                                                     \
    template <typename T = void, auto... options, typename First, typename... Rest, \
              std::enable_if_t<std::is_reference_v<First>, int> = 0>                \
    void Name(First first, Rest... rest)                                            \
    {                                                                               \
        if constexpr (std::is_void_v<T>) {                                          \
            Name(first, rest...);                                                   \
        } else {                                                                    \
            Name<T, options...>(first, rest...);                                    \
        }                                                                           \
    }

BCAST_ADDRESSABLE(Abs)
BCAST_ADDRESSABLE(Add)
BCAST_ADDRESSABLE(Adds)
BCAST_ADDRESSABLE(Div)
BCAST_ADDRESSABLE(Exp)
BCAST_ADDRESSABLE(Ln)
BCAST_ADDRESSABLE(Max)
BCAST_ADDRESSABLE(Maxs)
BCAST_ADDRESSABLE(Min)
BCAST_ADDRESSABLE(Mins)
BCAST_ADDRESSABLE(Mul)
BCAST_ADDRESSABLE(Muls)
BCAST_ADDRESSABLE(Reciprocal)
BCAST_ADDRESSABLE(Relu)
BCAST_ADDRESSABLE(Rsqrt)
BCAST_ADDRESSABLE(Sqrt)
BCAST_ADDRESSABLE(Sub)

#define BCAST_ADDRESSABLE_FUNCTION(Name, function) BCAST_ADDRESSABLE(Name)
BCAST_LIBRARY_FUNCTIONS(BCAST_ADDRESSABLE_FUNCTION)

}  // namespace AscendC
