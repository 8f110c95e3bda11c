// A thread serves a core only as a stack that can be left and resumed. No two ever run at once.
#include "tasks.h"

#include <inttypes.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

namespace bcast_cpu {
namespace {

struct Abandoned {};

class Task {
public:
    Task(const Core& core, const std::function<void()>& body) : core_(core), body_(body) {}
    Task(const Task&) = delete;

    ~Task()
    {
        if (!hasEnded_) {
            isAbandoned_ = true;
            Resume();
        }
        thread_.join();
    }

    bool MayGoOn() const { return !hasEnded_ && (mayGoOn_ == nullptr || (*mayGoOn_)()); }

    // Returns when the task waits or ends.
    void Resume();

    // On the task's own thread.
    void Suspend(const std::function<bool()>& mayGoOn)
    {
        mayGoOn_ = &mayGoOn;
        HandOver(false);
        Await(true);
    }

    bool IsAbandoned() const { return isAbandoned_; }

private:
    void Main()
    {
        Await(true);
        try {
            body_();
        } catch (const Abandoned&) {
        }
        hasEnded_ = true;
        HandOver(false);
    }

    void HandOver(bool toTask)
    {
        const std::lock_guard lock(mutex_);
        isRunning_ = toTask;
        handedOver_.notify_one();
    }

    void Await(bool isRunning)
    {
        std::unique_lock lock(mutex_);
        handedOver_.wait(lock, [&] { return isRunning_ == isRunning; });
    }

    Core core_;
    const std::function<void()>& body_;
    const std::function<bool()>* mayGoOn_ = nullptr;
    bool isRunning_ = false;
    bool hasEnded_ = false;
    bool isAbandoned_ = false;
    std::mutex mutex_;
    std::condition_variable handedOver_;
    std::thread thread_{&Task::Main, this};  // last, because it starts at once
};

Task* runningTask = nullptr;

void Become(const Core& core)
{
    runningCore = core;
    Record("core %" PRId64 " %d %d", core.block->index, core.isCube, core.isMixed && !core.isCube ? core.half : -1);
}

void Task::Resume()
{
    Become(core_);
    runningTask = this;
    HandOver(true);
    Await(false);
    runningTask = nullptr;
    core_ = runningCore;
}

}  // namespace

void TakeTurns(const std::vector<Core>& cores, const std::function<void()>& body)
{
    if (cores.size() == 1) {
        Become(cores[0]);
        return body();
    }
    std::list<Task> tasks;
    for (const Core& core : cores) {
        tasks.emplace_back(core, body);
    }
    for (bool hasMoved = true; hasMoved;) {
        hasMoved = false;
        for (Task& task : tasks) {
            if (task.MayGoOn()) {
                task.Resume();
                hasMoved = true;
            }
        }
    }
}

void WaitUntil(const Call& call, const std::function<bool()>& mayGoOn)
{
    if (mayGoOn()) {
        return;
    }
    Task& task = *runningTask;
    task.Suspend(mayGoOn);
    if (task.IsAbandoned()) {
        // With a trace, the checker says who waits for whom.
        if (!IsTracing()) {
            call.Fail("deadlock", "waits for a core that has ended, or is waiting too");
        }
        throw Abandoned{};
    }
}

}  // namespace bcast_cpu
