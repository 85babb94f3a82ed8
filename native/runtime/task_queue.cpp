#include "runtime/task_queue.h"

#include <chrono>

namespace feedline {

void Task::attempt(void (Task::*part)()) {
  try {
    if (!failure_) (this->*part)();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void TaskQueue::add(const std::shared_ptr<Lane>& lane, std::shared_ptr<Task> task) {
  std::lock_guard lock(mutex_);
  lane->waiting_.push_back(std::move(task));
  if (lane->waiting_.size() == 1) schedule(lane);
}

void TaskQueue::ring() {
  std::lock_guard lock(mutex_);
  ++rings_;
  work_added_.notify_one();
}

bool TaskQueue::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    while (!is_closed_ && !rings_ && !may_start() && !may_assist()) {
      work_added_.wait(lock);
      // Whoever adds tasks has stopped the trainer, whose core looks free until it runs again.
      work_added_.wait_for(lock, std::chrono::milliseconds(spare_ ? 3 : 0),
                           [&] { return is_closed_ || rings_ || waiters_; });
    }
    const bool starts = may_start();
    --idle_;
    if (is_closed_) return false;
    if (rings_) return --rings_, wake_if_needed(), true;
    if (starts) {
      run_next(lock);
    } else {
      assist(lock);
    }
  }
}

void TaskQueue::run_next(std::unique_lock<std::mutex>& lock) {
  std::shared_ptr<Lane> lane = turns_.top().lane;
  std::shared_ptr<Task> task = lane->waiting_.front();
  turns_.pop();
  wake_if_needed();
  lock.unlock();
  task->attempt(&Task::run_in_turn);
  lock.lock();
  lane->waiting_.pop_front();
  if (!lane->waiting_.empty()) schedule(lane);
  ++task->threads_;
  if (!task->failure_ && task->is_divisible()) divisible_.push_back(task), wake_if_needed();
  lock.unlock();
  lane = nullptr;  // Unlocked, as its tasks may need the interpreter's lock to be freed.
  task->attempt(&Task::run_rest);
  lock.lock();
  leave(std::move(task), lock);
}

void TaskQueue::assist(std::unique_lock<std::mutex>& lock) {
  std::shared_ptr<Task> task = divisible_.front();
  ++task->threads_;
  wake_if_needed();
  lock.unlock();
  task->assist();
  lock.lock();
  leave(std::move(task), lock);
}

void TaskQueue::leave(std::shared_ptr<Task> task, std::unique_lock<std::mutex>& lock) {
  divisible_.remove(task);
  task->is_done_ = !--task->threads_;
  // What a task holds may need the interpreter's lock to be freed.
  lock.unlock();
  task = nullptr;
  task_done_.notify_all();
  lock.lock();
}

bool TaskQueue::is_done(const Task& task) {
  std::lock_guard lock(mutex_);
  return task.is_done_;
}

void TaskQueue::wait(const Task& task, double seconds, bool helps) {
  std::unique_lock lock(mutex_);
  // The pool's threads may all be in the midst of longer tasks.
  if (helps && !turns_.empty() && turns_.top().lane->waiting_.front().get() == &task) {
    return run_next(lock);
  }
  // A thread that has just been woken may be queued behind another, while this core falls idle.
  if (idle_ && may_assist()) assist(lock);
  ++waiters_;
  wake_if_needed();
  task_done_.wait_for(lock, std::chrono::duration<double>(seconds),
                      [&] { return task.is_done_ || is_closed_; });
  --waiters_;
}

void TaskQueue::count_waiters(int change) {
  std::lock_guard lock(mutex_);
  waiters_ += change, starving_ += change;
  wake_if_needed();
}

void TaskQueue::close() {
  std::priority_queue<Turn> dropped;
  std::lock_guard lock(mutex_);
  is_closed_ = true;
  turns_.swap(dropped);
  work_added_.notify_all();
  task_done_.notify_all();
}

void TaskQueue::schedule(const std::shared_ptr<Lane>& lane) {
  if (is_closed_) return;
  turns_.push({{lane->order_++, tickets_++}, lane});
  wake_if_needed();
}

void TaskQueue::wake_if_needed() {
  if (rings_ || may_start() || may_assist()) work_added_.notify_one();
}

}  // namespace feedline
