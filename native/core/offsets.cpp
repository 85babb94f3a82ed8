#include "core/offsets.h"

#include <atomic>
#include <numeric>

namespace feedline {
namespace {

// 0, 1, 2 and so on, shared by all. Only the part that has been needed takes memory.
constexpr int64_t kMostCounted = 1 << 21;
int64_t counting[kMostCounted + 1];
std::atomic<int64_t> counted{0};
std::atomic_flag is_extending = ATOMIC_FLAG_INIT;

// It declines rather than wait for another thread, which a forked child would do for ever.
bool count_up_to(int64_t last) {
  if (last <= counted) return true;
  if (last > kMostCounted || is_extending.test_and_set()) return false;
  if (const int64_t first = counted + 1; first <= last) {
    std::iota(counting + first, counting + last + 1, first);
    counted = last;
  }
  is_extending.clear();
  return true;
}

}  // namespace

void OffsetWriter::add_singles(int64_t count) {
  if (!is_one_each()) {
    int64_t* const ends = room(count);
    std::iota(ends, ends + count, ends[-1] + 1);
  }
  lists_ += count;
}

void OffsetWriter::write_out() {
  const size_t most = std::max<size_t>(expected_, lists_) + 1;
  int64_t* const ends = ends_.room<int64_t>(most * sizeof(int64_t));
  std::iota(ends, ends + lists_ + 1, 0);
}

Shared<int64_t> OffsetWriter::finish() && {
  if (is_one_each() && count_up_to(lists_)) return {Shared<void>(), counting};
  room(0);
  return shared<int64_t>(std::move(ends_));
}

bool are_counting(const int64_t* offsets) { return offsets == counting; }

}  // namespace feedline
