#include "parquet/page_queue.h"

namespace feedline {

std::optional<Page> PageQueue::next() {
  std::unique_lock lock(mutex_);
  if (ahead_.empty()) {
    if (!pages_.has_more()) return {};
    is_open_ = false;  // Unless the reading succeeds.
    Page stored = pages_.read(pages_.next_header());
    is_open_ = true;
    lock.unlock();
    return pages_.inflated(std::move(stored));
  }
  std::future<Page> first = std::move(ahead_.front());
  ahead_.pop_front();
  lock.unlock();
  while (first.wait_for(std::chrono::seconds(0)) != std::future_status::ready && work_ahead()) {
  }
  Page page = first.get();
  room_ += page.header.inflated;
  return page;
}

bool PageQueue::work_ahead() {
  std::unique_lock lock(mutex_);
  if (!is_open_ || room_ <= 0 || !pages_.has_more()) return false;
  std::promise<Page> promise;
  ahead_.push_back(promise.get_future());
  try {
    is_open_ = false;
    Page stored = pages_.read(pages_.next_header());
    is_open_ = true;
    room_ -= stored.header.inflated;
    lock.unlock();
    promise.set_value(pages_.inflated(std::move(stored)));
  } catch (...) {  // It is met in its turn, if that page is needed at all.
    promise.set_exception(std::current_exception());
  }
  return true;
}

void PageQueue::close() {
  std::lock_guard lock(mutex_);
  is_open_ = false;
  ahead_.clear();
}

}  // namespace feedline
