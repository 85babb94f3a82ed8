#include "buffer.h"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <new>
#include <unordered_map>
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

// Four sizes for each power of two, so that at most a fifth of a block is wasted.
size_t block_size(size_t bytes) {
  if (!kPooled) return bytes;
  bytes = std::max<size_t>(bytes, 4 * kLine);
  size_t step = size_t{1} << (61 - __builtin_clzll(bytes));
  return (bytes + step - 1) & ~(step - 1);
}

class Pool {
 public:
  static Pool& shared() {
    static Pool* pool = new Pool;  // Never destroyed: arrays may outlive static destructors.
    return *pool;
  }

  uint8_t* take(size_t size) {
    {
      std::lock_guard<std::mutex> lock(mutex_);
      auto& blocks = idle_[size];
      if (!blocks.empty()) {
        uint8_t* block = blocks.back();
        blocks.pop_back();
        idle_bytes_ -= size;
        return block;
      }
    }
    void* block = nullptr;
    if (posix_memalign(&block, kLine, size) != 0) throw std::bad_alloc();
    return static_cast<uint8_t*>(block);
  }

  void give(uint8_t* block, size_t size) {
    if (!kPooled || size > kMostIdleBytes / 4) return std::free(block);
    std::lock_guard<std::mutex> lock(mutex_);
    if (idle_bytes_ + size > kMostIdleBytes) clear();  // Drops sizes that are no longer in use.
    idle_[size].push_back(block);
    idle_bytes_ += size;
  }

 private:
  Pool() {
    auto unlock = [] { shared().mutex_.unlock(); };
    pthread_atfork([] { shared().mutex_.lock(); }, unlock, unlock);
  }

  void clear() {
    for (auto& [size, blocks] : idle_) {
      for (uint8_t* block : blocks) std::free(block);
    }
    idle_.clear();
    idle_bytes_ = 0;
  }

  std::mutex mutex_;
  std::unordered_map<size_t, std::vector<uint8_t*>> idle_;
  size_t idle_bytes_ = 0;
};

// Made on loading, since a fork while another thread is making it would hang the child.
[[maybe_unused]] const Pool& made_early = Pool::shared();

// Columns that are filled side by side must not all start on the same cache set.
size_t stagger(size_t bytes) {
  thread_local size_t turn = 0;
  return kPooled && bytes >= 16384 ? (turn++ % 64) * kLine : 0;
}

}  // namespace

Buffer::~Buffer() {
  if (block_) Pool::shared().give(block_, capacity_ + (data_ - block_));
}

void Buffer::grow(size_t bytes) {
  if (bytes > SIZE_MAX / 4) throw std::bad_alloc();
  size_t wanted = std::max(bytes + kSlack, 2 * capacity_);
  size_t shift = stagger(wanted);
  size_t size = block_size(wanted + shift);
  Buffer grown;
  grown.block_ = Pool::shared().take(size);
  grown.data_ = grown.block_ + shift;
  grown.capacity_ = size - shift;
  grown.size_ = size_;
  if (size_) std::memcpy(grown.data_, data_, size_);
  swap(grown);
}

}  // namespace feedline
