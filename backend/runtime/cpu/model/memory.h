// Byte-addressed memories, which remember which of their bytes hold anything defined.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "chip.h"

namespace bcast_cpu {

// Allocations in GM count up from 0.
enum MemoryId : int {
    kUbId = -1,
    kL1Id = -2,
    kL0AId = -3,
    kL0BId = -4,
    kL0CId = -5,
    kL0AMxId = -6,
    kL0BMxId = -7,
    kNowhereId = -8
};

// Returns the name of a memory on chip.
inline const char* MemoryName(int id)
{
    constexpr const char* names[] = {"UB", "L1", "L0A", "L0B", "L0C", "L0A_MX", "L0B_MX"};
    return names[kUbId - id];
}

// Whose host code or kernel is running. Each rank has one device, of the same number.
inline int runningRank = 0;
inline bool hasSeveralRanks = false;

// This is the size of one element. A type that packs two into a byte specializes it.
template <typename T>
inline constexpr int kBits = 8 * sizeof(T);

struct Memory {
    int id;
    int64_t size;
    unsigned char* data;
    unsigned char* undefined;  // A bit is set here for each bit of the data that is undefined.
    int rank = runningRank;
};

template <typename T>
struct Value {
    T value{};
    bool isDefined = false;
};

template <typename T>
inline Value<T> LoadValue(const unsigned char* data, const unsigned char* undefined)
{
    T value;
    uint64_t marks = 0;
    memcpy(static_cast<void*>(&value), data, sizeof(T));
    memcpy(&marks, undefined, sizeof(T));
    return {value, marks == 0};
}

template <typename T>
inline void StoreValue(unsigned char* data, unsigned char* undefined, Value<T> element)
{
    const uint64_t marks = element.isDefined ? 0 : ~uint64_t{0};
    memcpy(data, &element.value, sizeof(T));
    memcpy(undefined, &marks, sizeof(T));
}

// An address may lie outside its memory. Only `Work` says whether bytes there may be touched.
struct Address {
    const Memory* memory;
    int64_t offset;

    // Wraps around, as the hardware's arithmetic does.
    Address operator+(uint64_t bytes) const { return {memory, static_cast<int64_t>(offset + bytes)}; }

    bool Holds(int64_t bytes) const { return offset >= 0 && bytes >= 0 && bytes <= memory->size - offset; }

    uint8_t Byte(int64_t index) const { return memory->data[offset + index]; }
    uint8_t UndefinedBits(int64_t index) const { return memory->undefined[offset + index]; }

    void SetByte(int64_t index, uint8_t bits, uint8_t undefinedBits) const
    {
        memory->data[offset + index] = bits;
        memory->undefined[offset + index] = undefinedBits;
    }

    template <typename T>
    Value<T> Load(int64_t index) const
    {
        const int64_t at = offset + index * int64_t{sizeof(T)};
        return LoadValue<T>(memory->data + at, memory->undefined + at);
    }

    template <typename T>
    void Store(int64_t index, Value<T> element) const
    {
        const int64_t at = offset + index * int64_t{sizeof(T)};
        StoreValue(memory->data + at, memory->undefined + at, element);
    }
};

// This is the address of a tensor that has not been given one.
inline constexpr Memory kNowhere{kNowhereId, 0, nullptr, nullptr, -1};

void CopyBytes(Address to, Address from, int64_t bytes);

// Stores the low bytes of `bits`, which are then defined.
void SetWord(Address word, uint64_t bits, int bytes);

// Makes the bytes undefined, and fills them with a pattern that is a NaN in every float type.
void Spoil(Address start, int64_t bytes);

// A pointer into no allocation gives an address in `kNowhere`.
Address InGm(const void* pointer);

// Returns null if there is no room.
void* AllocateGm(size_t bytes);
void FreeGm(void* pointer);

// Makes the host's own bytes an allocation until they are returned. Fails if there is no room.
bool BorrowGm(unsigned char* data, int64_t bytes);
void ReturnGm(unsigned char* data);

size_t GmAllocations(int rank);

}  // namespace bcast_cpu
