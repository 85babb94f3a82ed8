// Lets threads that wait for a leaf inflate its next pages, since that takes longest.
#pragma once

#include <atomic>
#include <future>
#include <list>
#include <mutex>

#include "parquet/pages.h"

namespace feedline {

class PageQueue {
 public:
  // `room` is the bytes that may still be inflated ahead, and is shared by a row group's leaves.
  PageQueue(PageReader pages, std::atomic<int64_t>& room) : pages_(std::move(pages)), room_(room) {}

  // Only to be used before the first `next`.
  PageReader& reader() { return pages_; }
  // For one thread at a time. Gives none after the last, and throws `Malformed`.
  std::optional<Page> next();
  // For any thread. Returns false if there is nothing to do.
  bool work_ahead();
  void close();

 private:
  std::mutex mutex_;
  PageReader pages_;
  std::atomic<int64_t>& room_;
  std::list<std::future<Page>> ahead_;
  bool is_open_ = false;
};

}  // namespace feedline
