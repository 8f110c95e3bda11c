// The operators of tensors: `x(i)` is an element, and `z = x + y` or `bits = x < y` is one instruction.
#pragma once

#include "model/tensor_masks.h"
#include "model/tensor_ops.h"
#include "model/vector_function.h"

namespace bcast_cpu {

// The result of `tensor(index)` can be read or assigned. If it outlives its statement, as in
// `auto x = tensor(0)`, it reads the element then, and is a plain variable from there on.
template <typename T>
class ScalarReference {
public:
    // This is a default argument, so it lives until the caller's statement ends.
    struct Statement {
        Statement(Line line) : line(line) {}
        ~Statement()
        {
            if (reference != nullptr) {
                reference->value_ = reference->Get();
                reference->statement_ = nullptr;
            }
        }

        Line line;
        mutable ScalarReference* reference = nullptr;
    };

    ScalarReference(Address address, const Statement& statement) : address_(address), statement_(&statement)
    {
        statement.reference = this;
    }
    ScalarReference(const ScalarReference& other) : value_(other.Get()) {}
    ~ScalarReference()
    {
        if (statement_ != nullptr) {
            statement_->reference = nullptr;
        }
    }

    T Get() const { return statement_ == nullptr ? value_ : ScalarAt<T>(address_, statement_->line); }
    operator T() const { return Get(); }

    void operator=(T value)
    {
        value_ = value;
        if (statement_ != nullptr) {
            WriteScalar(address_, &value, sizeof(T), statement_->line);
        }
    }
    void operator=(const ScalarReference& other) { *this = other.Get(); }

    template <typename U> void operator+=(const U& other) { *this = Get() + other; }
    template <typename U> void operator-=(const U& other) { *this = Get() - other; }
    template <typename U> void operator*=(const U& other) { *this = Get() * other; }
    template <typename U> void operator/=(const U& other) { *this = Get() / other; }
    template <typename U> void operator&=(const U& other) { *this = Get() & other; }
    template <typename U> void operator|=(const U& other) { *this = Get() | other; }

private:
    Address address_{&kNowhere, 0};
    const Statement* statement_ = nullptr;
    T value_{};
};

// An operator does nothing until its result is assigned to a tensor.
template <typename Instruction>
struct TensorExpression {
    Instruction assignTo;
};

template <typename Instruction>
TensorExpression<Instruction> Deferred(Instruction instruction) { return {instruction}; }

// An operator can have no further parameter, so its second operand brings the line.
template <typename T>
using SecondOperand = Converted<Located<AscendC::LocalTensor<T>>>;

// The 910B's bitwise instructions count 16-bit elements, and the operators allow for that.
template <typename T>
inline constexpr int kBitwiseCounts = BCAST_CPU_HAS_REGISTERS || sizeof(T) != 4 ? 1 : 2;

}  // namespace bcast_cpu

namespace AscendC {

#define BCAST_TENSOR_OPERATOR(op, Name, ...)                                                               \
    template <typename T>                                                                                  \
    auto operator op(const LocalTensor<T>& a, bcast_cpu::SecondOperand<T> b)                               \
    {                                                                                                      \
        return bcast_cpu::Deferred([=](const auto& dst) { Name(dst, a, b.value, __VA_ARGS__, b.line); }); \
    }

BCAST_TENSOR_OPERATOR(+, Add, dst.GetSize())
BCAST_TENSOR_OPERATOR(-, Sub, dst.GetSize())
BCAST_TENSOR_OPERATOR(*, Mul, dst.GetSize())
BCAST_TENSOR_OPERATOR(/, Div, dst.GetSize())
BCAST_TENSOR_OPERATOR(&, And, dst.GetSize() * bcast_cpu::kBitwiseCounts<T>)
BCAST_TENSOR_OPERATOR(|, Or, dst.GetSize() * bcast_cpu::kBitwiseCounts<T>)
BCAST_TENSOR_OPERATOR(<, Compare, CMPMODE::LT, a.GetSize())
BCAST_TENSOR_OPERATOR(>, Compare, CMPMODE::GT, a.GetSize())
BCAST_TENSOR_OPERATOR(<=, Compare, CMPMODE::LE, a.GetSize())
BCAST_TENSOR_OPERATOR(>=, Compare, CMPMODE::GE, a.GetSize())
BCAST_TENSOR_OPERATOR(==, Compare, CMPMODE::EQ, a.GetSize())
BCAST_TENSOR_OPERATOR(!=, Compare, CMPMODE::NE, a.GetSize())

}  // namespace AscendC
