// A view of an array, which C++17 lacks.
#pragma once

#include <stddef.h>

namespace bcast {

template <typename T>
class Span {
public:
    Span() = default;
    template <size_t size>
    constexpr Span(const T (&items)[size]) : begin_(items), end_(items + size) {}
    const T* begin() const { return begin_; }
    const T* end() const { return end_; }

private:
    const T* begin_ = nullptr;
    const T* end_ = nullptr;
};

}  // namespace bcast
