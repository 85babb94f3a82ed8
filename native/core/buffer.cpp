#include "core/buffer.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <new>
#include <numeric>
#include <vector>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace feedline {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(FEEDLINE_SANITIZE)
constexpr bool kPooled = false;  // Rounding and reuse would hide overruns from the sanitizer.
#else
constexpr bool kPooled = true;
#endif
// Idle blocks are kept up to that size, which spares the next epoch the faults of fresh pages, or
// in proportion to those in use, since `malloc` would reuse them on one thread only. Beyond that
// size, a new block replaces idle ones.
constexpr size_t kAlwaysKept = size_t{384} << 20, kIdleForUsed = 8;
constexpr size_t kLargestPooled = size_t{48} << 20, kLeastTrimmed = 1 << 20;
[[maybe_unused]] constexpr size_t kLeastReturned = 32 << 20;
constexpr size_t kLine = 64;

// Eight sizes for each power of two, so that at most a ninth of a new block is wasted.
constexpr size_t kGrades = 8 * 64;

size_t size_of(size_t grade) { return (8 + grade % 8) << grade / 8; }

size_t grade_for(size_t bytes) {
  const size_t last = std::max(bytes, 8 * kLine) - 1, shift = 60 - __builtin_clzll(last);
  return 8 * shift + (last >> shift) - 7;
}

struct Block {
  uint8_t* start;
  size_t size;
};

std::atomic<size_t> in_use{0};

class Pool {
 public:
  static Pool& shared() {
    static Pool* pool = new Pool;  // Never destroyed: arrays may outlive static destructors.
    return *pool;
  }

  // An idle block that is up to half larger will do, or else varying sizes would each keep theirs.
  Block take(size_t size) {
    if (kPooled) {
      const size_t least = grade_for(size);
      std::lock_guard<std::mutex> lock(mutex_);
      for (size_t grade = least; grade < least + 5; ++grade) {
        if (idle_[grade].empty()) continue;
        const Block block{idle_[grade].back(), size_of(grade)};
        idle_[grade].pop_back();
        idle_bytes_ -= block.size;
        last_taken_[grade] = ++takings_;
        return block;
      }
      last_taken_[least] = ++takings_;
      size = size_of(least);
      if (idle_bytes_ > kAlwaysKept) trim(std::max(size, kLeastTrimmed));
    }
    void* start = nullptr;
    if (posix_memalign(&start, kLine, size) != 0) throw std::bad_alloc();
    return {static_cast<uint8_t*>(start), size};
  }

  void give(uint8_t* block, size_t size) {
    if (!kPooled || size > kLargestPooled) return std::free(block);
    std::lock_guard<std::mutex> lock(mutex_);
    idle_[grade_for(size)].push_back(block);
    idle_bytes_ += size;
    if (idle_bytes_ > std::max(kAlwaysKept, kIdleForUsed * in_use)) trim(idle_bytes_ / 8);
  }

 private:
  Pool() {
    auto unlock = [] { shared().mutex_.unlock(); };
    pthread_atfork([] { shared().mutex_.lock(); }, unlock, unlock);
  }

  // Frees first the sizes that have gone unused for longest.
  void trim(size_t bytes) {
    const size_t kept = idle_bytes_ - std::min(bytes, idle_bytes_);
    size_t grades[kGrades];
    std::iota(grades, grades + kGrades, 0);
    std::sort(grades, grades + kGrades,
              [&](size_t one, size_t other) { return last_taken_[one] < last_taken_[other]; });
    for (const size_t grade : grades) {
      for (; !idle_[grade].empty() && idle_bytes_ > kept; idle_[grade].pop_back()) {
        std::free(idle_[grade].back());
        idle_bytes_ -= size_of(grade);
        freed_bytes_ += size_of(grade);
      }
    }
#ifdef __GLIBC__
    // It would keep their pages for the threads that took them, while others take new ones.
    if (freed_bytes_ >= kLeastReturned) malloc_trim(0), freed_bytes_ = 0;
#endif
  }

  std::mutex mutex_;
  std::vector<uint8_t*> idle_[kGrades];
  size_t idle_bytes_ = 0, freed_bytes_ = 0, takings_ = 0, last_taken_[kGrades] = {};
};

// A few small blocks that this thread has freed, which need no lock and are still in its caches.
class OwnBlocks {
 public:
  static Block take(size_t size) {
    const size_t grade = grade_for(size);
    if (grade >= kOwnGrades || !own.counts[grade]) return Pool::shared().take(size);
    return {own.idle[grade][--own.counts[grade]], size_of(grade)};
  }

  static void give(Block block) {
    const size_t grade = grade_for(block.size);
    if (!kPooled || grade >= kOwnGrades || own.counts[grade] == kEach || own.has_ended) {
      return Pool::shared().give(block.start, block.size);
    }
    [[maybe_unused]] thread_local OwnBlocks returns_them_at_the_end;
    own.idle[grade][own.counts[grade]++] = block.start;
  }

  ~OwnBlocks() {
    own.has_ended = true;
    for (size_t grade = 0; grade < kOwnGrades; ++grade) {
      for (uint8_t& count = own.counts[grade]; count;) {
        Pool::shared().give(own.idle[grade][--count], size_of(grade));
      }
    }
  }

 private:
  static constexpr size_t kOwnGrades = 8 * 14, kEach = 2;  // Up to 120 KiB, and 3 MiB in all.
  struct Own {
    uint8_t* idle[kOwnGrades][kEach];
    uint8_t counts[kOwnGrades];
    bool has_ended;
  };
  static inline thread_local Own own;
};

// Made on loading, since a fork while another thread is making it would hang the child.
[[maybe_unused]] const Pool& made_early = Pool::shared();

// The bytes before a block's data: a line for `share`, and more so that columns which are filled
// side by side don't all start on the same cache set.
size_t lead_for(size_t bytes) {
  thread_local size_t turn = 0;
  return !kPooled ? 0 : bytes < 16384 ? kLine : (1 + turn++ % 64) * kLine;
}

void give_back(Block block) {
  in_use -= block.size;
  OwnBlocks::give(block);
}

// Puts a shared pointer's count in the first line of its block. With hundreds of small columns,
// allocating it apart took longer than most operations.
template <class T>
struct InBlock {
  using value_type = T;
  explicit InBlock(Block block) : block(block) {}
  template <class Other>
  InBlock(InBlock<Other> other) : block(other.block) {}

  T* allocate(size_t) const {
    static_assert(sizeof(T) <= kLine);
    return reinterpret_cast<T*>(block.start);
  }
  void deallocate(T*, size_t) const { give_back(block); }
  bool operator==(InBlock other) const { return block.start == other.block.start; }
  bool operator!=(InBlock other) const { return !(*this == other); }

  Block block;
};

}  // namespace

size_t Buffer::bytes_in_use() { return in_use; }

Buffer::~Buffer() {
  if (block_) give_back({block_, capacity_ + (data_ - block_)});
}

std::shared_ptr<void> Buffer::share() && {
  if (!kPooled || !block_) return std::make_shared<Buffer>(std::move(*this));
  const InBlock<char> allocator({block_, capacity_ + (data_ - block_)});
  data_ = block_ = nullptr, size_ = capacity_ = 0;
  return std::allocate_shared<char>(allocator);
}

void Buffer::grow(size_t bytes) {
  if (bytes > SIZE_MAX / 4) throw std::bad_alloc();
  size_t wanted = std::max(bytes + kSlack, 2 * capacity_);
  size_t shift = lead_for(wanted);
  const auto [start, size] = OwnBlocks::take(wanted + shift);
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
