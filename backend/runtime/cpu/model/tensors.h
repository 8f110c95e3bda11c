// A kernel's views of GM and of the memories on chip, and the scalar unit's accesses through them.
#pragma once

#include "core.h"

#define GM_ADDR uint8_t*

namespace AscendC {

enum class TPosition { GM, A1, A2, B1, B2, CO1, VECIN, VECOUT, VECCALC, LCM = VECCALC, MAX };

}  // namespace AscendC

namespace bcast_cpu {

template <typename T>
Address Advanced(Address start, uint64_t elements)
{
    if constexpr (kBits<T> < 8) {
        if (elements % 2 != 0) {
            Fault("misaligned", "a tensor of 4-bit elements is given an odd offset, which is inside a byte");
        }
        return start + elements / 2;
    }
    return start + elements * sizeof(T);
}

// Records a buffer on chip. `version` numbers the buffers that one call declares together.
Address Declare(const Call& call, AscendC::TPosition position, int64_t start, int64_t bytes, int version = -1);

// Returns where the running core's buffers that hold a byte of UB end, or else where UB ends.
int64_t EndOfBuffer(int64_t offset);
void ForgetBuffers();

// Returns the address of a global tensor, and records the line that names it.
Address BindGlobal(const void* pointer, Line line);

void ReadScalar(Address from, void* value, int bytes, Line line);
void WriteScalar(Address to, const void* value, int bytes, Line line);

template <typename T>
T ScalarAt(Address address, Line line)
{
    T value{};
    ReadScalar(address, &value, sizeof(T), line);
    return value;
}

// Only hand-written kernels use these two, which their own headers define.
template <typename T> class ScalarReference;
template <typename Instruction> struct TensorExpression;

// What global and local tensors have in common.
template <typename T>
class Tensor {
public:
    using PrimType = T;

    T GetValue(uint64_t index, BCAST_CALLER) const { return ScalarAt<T>(address + index * sizeof(T), line); }

    template <typename Scalar>
    void SetValue(uint64_t index, Scalar value, BCAST_CALLER) const
    {
        const T element = static_cast<T>(value);
        WriteScalar(address + index * sizeof(T), &element, sizeof(T), line);
    }

    template <typename Reference = ScalarReference<T>>
    Reference operator()(uint64_t index, const typename Reference::Statement& statement = Line::OfCaller()) const
    {
        return {address + index * sizeof(T), statement};
    }

    Address address{&kNowhere, 0};

protected:
    uintptr_t Pointer(uint64_t index) const
    {
        return reinterpret_cast<uintptr_t>(address.memory->data) + Advanced<T>(address, index).offset;
    }
};

struct QueueBuffer;

}  // namespace bcast_cpu

namespace AscendC {

enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_PERSISTENT = 4 };
enum class CacheRwMode { READ = 1, WRITE, RW };

template <typename T>
class GlobalTensor : public bcast_cpu::Tensor<T> {
public:
    // The hardware does not know the size, so accesses are checked against the whole allocation.
    void SetGlobalBuffer(const T* buffer, uint64_t size = 0, BCAST_CALLER)
    {
        this->address = bcast_cpu::BindGlobal(buffer, line);
        size_ = size;
    }

    // The hint changes only the speed.
    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode) {}

    GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor view = *this;
        const bool isOutside = this->address.memory->id == bcast_cpu::kNowhereId;
        view.address = isOutside ? bcast_cpu::InGm(GetPhyAddr(offset)) : bcast_cpu::Advanced<T>(this->address, offset);
        view.size_ -= offset < size_ ? offset : size_;
        return view;
    }

    template <typename U>
    GlobalTensor<U> ReinterpretCast() const
    {
        GlobalTensor<U> view;
        view.address = this->address;
        view.size_ = size_ * bcast_cpu::kBits<T> / bcast_cpu::kBits<U>;
        return view;
    }

    uint64_t GetSize() const { return size_; }
    T* GetPhyAddr(uint64_t offset = 0) const { return reinterpret_cast<T*>(this->Pointer(offset)); }

private:
    template <typename>
    friend class GlobalTensor;

    uint64_t size_ = 0;
};

template <typename T>
class LocalTensor : public bcast_cpu::Tensor<T> {
public:
    LocalTensor() = default;

    LocalTensor(TPosition pos, uint32_t addr, uint32_t tileSize, BCAST_CALLER) : size_(tileSize)
    {
        this->address =
            bcast_cpu::Declare({"LocalTensor", line}, pos, addr, int64_t{tileSize} * bcast_cpu::kBits<T> / 8);
    }

    LocalTensor(bcast_cpu::Address start, int64_t bytes, bcast_cpu::QueueBuffer* owner)
        : buffer(owner), size_(bytes * 8 / bcast_cpu::kBits<T>)
    {
        this->address = start;
    }

    LocalTensor operator[](uint32_t offset) const
    {
        LocalTensor view = *this;
        view.address = bcast_cpu::Advanced<T>(this->address, offset);
        view.size_ -= offset;
        return view;
    }

    template <typename Instruction>
    void operator=(const bcast_cpu::TensorExpression<Instruction>& expression) { expression.assignTo(*this); }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const { return {this->address, int64_t{GetLength()}, buffer}; }

    template <typename U>
    void SetAddrWithOffset(const LocalTensor<U>& src, uint32_t offset)
    {
        *this = src[offset].template ReinterpretCast<T>();
    }

    uint32_t GetSize() const { return size_; }
    uint32_t GetLength() const { return int64_t{size_} * bcast_cpu::kBits<T> / 8; }
    void SetSize(uint32_t size) { size_ = size; }
    void SetBufferLen(uint32_t bytes) { size_ = int64_t{bytes} * 8 / bcast_cpu::kBits<T>; }
    uint64_t GetPhyAddr(uint32_t offset = 0) const { return this->Pointer(offset); }

    bcast_cpu::QueueBuffer* buffer = nullptr;  // This is set if the tensor comes from a queue.

private:
    uint32_t size_ = 0;
};

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (int64_t{a} + b - 1) / b; }

}  // namespace AscendC
