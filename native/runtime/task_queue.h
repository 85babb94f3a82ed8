// The work that waits for a pool's threads. They run native tasks one after another without
// returning to their caller, and so never ask for the interpreter's lock on account of those.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <list>
#include <memory>
#include <mutex>
#include <queue>

namespace feedline {

class Task : public std::enable_shared_from_this<Task> {
 public:
  virtual ~Task() = default;
  // The part that follows that of the lane's previous task, and then the part that need not.
  virtual void run_in_turn() {}
  virtual void run_rest() = 0;
  // Whether idle threads can take some of the rest off the one that runs it, and their doing so.
  virtual bool is_divisible() const { return false; }
  virtual void assist() noexcept {}

  // Both parts, on the calling thread.
  void run() { attempt(&Task::run_in_turn), attempt(&Task::run_rest); }
  // What either part threw. Only for a task that has been waited for.
  std::exception_ptr failure() const { return failure_; }

 private:
  friend class TaskQueue;
  void attempt(void (Task::*part)());

  bool is_done_ = false;
  size_t threads_ = 0;  // Those at work on it.
  std::exception_ptr failure_;
};

// Tasks that take turns. A lane of a lower `order` is needed sooner, and each turn counts as one
// more.
class Lane : public std::enable_shared_from_this<Lane> {
 public:
  explicit Lane(int64_t order) : order_(order) {}

 private:
  friend class TaskQueue;
  int64_t order_;
  std::deque<std::shared_ptr<Task>> waiting_;
};

class TaskQueue {
 public:
  // `spare` threads take native tasks only while somebody waits for a result.
  explicit TaskQueue(size_t spare) : spare_(spare) {}

  void add(const std::shared_ptr<Lane>& lane, std::shared_ptr<Task> task);
  // Announces a task of the caller's own, which goes before the native ones.
  void ring();
  // Runs native tasks until it takes a ring. Returns false once the queue is closed.
  bool serve();

  bool is_done(const Task& task);
  // Returns when the task is done, the queue is closed or the time is up. A caller that `helps`
  // runs the task itself, if it is next in line. Any caller may assist in an idle thread's place.
  void wait(const Task& task, double seconds, bool helps);
  // Counts those who wait for a batch. Only for them do idle threads assist the others.
  void count_waiters(int change);
  void close();

 private:
  struct Turn {
    std::pair<int64_t, int64_t> priority;
    std::shared_ptr<Lane> lane;
    bool operator<(const Turn& other) const { return priority > other.priority; }
  };

  void schedule(const std::shared_ptr<Lane>& lane);
  bool may_start() const { return !turns_.empty() && (waiters_ || idle_ > spare_); }
  bool may_assist() const { return !divisible_.empty() && starving_; }
  void wake_if_needed();
  void run_next(std::unique_lock<std::mutex>& lock);
  void assist(std::unique_lock<std::mutex>& lock);
  void leave(std::shared_ptr<Task> task, std::unique_lock<std::mutex>& lock);

  const size_t spare_;
  std::mutex mutex_;
  std::condition_variable work_added_, task_done_;
  std::priority_queue<Turn> turns_;
  std::list<std::shared_ptr<Task>> divisible_;  // Of those that are running.
  size_t rings_ = 0, idle_ = 0, waiters_ = 0, starving_ = 0;
  int64_t tickets_ = 0;
  bool is_closed_ = false;
};

}  // namespace feedline
