// Saves the trace of a program that crashes or is stopped, so that `bcast check` can say how far it got.
#include <signal.h>
#include <stdio.h>

#include <initializer_list>

namespace bcast_cpu {
namespace {

// Flushing is not safe in every handler, but the program is lost in any case.
void FlushAndCrash(int number)
{
    fflush(nullptr);
    raise(number);
}

[[gnu::constructor]] void HandleCrashes()
{
    // The handler has a stack of its own, in case the program's has overflowed.
    static char bytes[1 << 16];
    stack_t stack{};
    stack.ss_sp = bytes;
    stack.ss_size = sizeof bytes;
    sigaltstack(&stack, nullptr);

    struct sigaction action{}, before{};
    action.sa_handler = FlushAndCrash;
    action.sa_flags = SA_RESETHAND | SA_ONSTACK;
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTERM}) {
        // A sanitizer's own handler says more.
        if (sigaction(number, nullptr, &before) == 0 && before.sa_handler == SIG_DFL) {
            sigaction(number, &action, nullptr);
        }
    }
}

}  // namespace
}  // namespace bcast_cpu
