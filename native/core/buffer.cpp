#include "core/buffer.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <new>
#include <vector>

namespace feedline {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(FEEDLINE_SANITIZE)
constexpr bool kPooled = false;  // Rounding and reuse would hide overruns from the sanitizer.
#else
constexpr bool kPooled = true;
#endif
constexpr size_t kMostIdleBytes = size_t{192} << 20;
constexpr size_t kLine = 64;

// Four sizes for each power of two, so that at most a fifth of a new block is wasted.
constexpr size_t kGrades = 4 * 64;

size_t size_of(size_t grade) { return (4 + grade % 4) << grade / 4; }

size_t grade_for(size_t bytes) {
  const size_t last = std::max(bytes, 4 * kLine) - 1, shift = 61 - __builtin_clzll(last);
  return 4 * shift + (last >> shift) - 3;
}

struct Block {
  uint8_t* start;
  size_t size;
};

class Pool {
 public:
  static Pool& shared() {
    static Pool* pool = new Pool;  // Never destroyed: arrays may outlive static destructors.
    return *pool;
  }

  // An idle block of up to twice the size will do, or else sizes that vary would each keep theirs.
  Block take(size_t size) {
    if (kPooled) {
      const size_t least = grade_for(size);
      std::lock_guard<std::mutex> lock(mutex_);
      for (size_t grade = least; grade < least + 4; ++grade) {
        if (idle_[grade].empty()) continue;
        const Block block{idle_[grade].back(), size_of(grade)};
        idle_[grade].pop_back();
        idle_bytes_ -= block.size;
        return block;
      }
      size = size_of(least);
    }
    void* start = nullptr;
    if (posix_memalign(&start, kLine, size) != 0) throw std::bad_alloc();
    return {static_cast<uint8_t*>(start), size};
  }

  void give(uint8_t* block, size_t size) {
    if (!kPooled || size > kMostIdleBytes / 4) return std::free(block);
    std::lock_guard<std::mutex> lock(mutex_);
    if (idle_bytes_ + size > kMostIdleBytes) clear();  // Drops sizes that are no longer in use.
    idle_[grade_for(size)].push_back(block);
    idle_bytes_ += size;
  }

 private:
  Pool() {
    auto unlock = [] { shared().mutex_.unlock(); };
    pthread_atfork([] { shared().mutex_.lock(); }, unlock, unlock);
  }

  void clear() {
    for (auto& blocks : idle_) {
      for (uint8_t* block : blocks) std::free(block);
      blocks.clear();
    }
    idle_bytes_ = 0;
  }

  std::mutex mutex_;
  std::vector<uint8_t*> idle_[kGrades];
  size_t idle_bytes_ = 0;
};

std::atomic<size_t> in_use{0};

// Made on loading, since a fork while another thread is making it would hang the child.
[[maybe_unused]] const Pool& made_early = Pool::shared();

// Columns that are filled side by side must not all start on the same cache set.
size_t stagger(size_t bytes) {
  if (!kPooled || bytes < 16384) return 0;
  thread_local size_t turn = 0;
  return turn++ % 64 * kLine;
}

}  // namespace

size_t Buffer::bytes_in_use() { return in_use; }

Buffer::~Buffer() {
  if (!block_) return;
  const size_t size = capacity_ + (data_ - block_);
  in_use -= size;
  Pool::shared().give(block_, size);
}

void Buffer::grow(size_t bytes) {
  if (bytes > SIZE_MAX / 4) throw std::bad_alloc();
  size_t wanted = std::max(bytes + kSlack, 2 * capacity_);
  size_t shift = stagger(wanted);
  const auto [start, size] = Pool::shared().take(wanted + shift);
  Buffer grown;
  in_use += size;
  grown.block_ = start;
  grown.data_ = grown.block_ + shift;
  grown.capacity_ = size - shift;
  grown.size_ = size_;
  if (size_) std::memcpy(grown.data_, data_, size_);
  swap(grown);
}

}  // namespace feedline
