// Serialized records that lie in one buffer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "core/buffer.h"
#include "core/cpu.h"

namespace feedline {

// So many bytes stay in a near cache while they are worked on.
constexpr size_t kCachedBytes = 256 << 10;

// Whoever meets this reads the records again in a way that says what is wrong.
struct Unsound : std::exception {};

struct Bytes {
  const uint8_t* begin;
  const uint8_t* end;
  size_t size() const { return end - begin; }
};

class Records {
 public:
  Records(Bytes data, const int64_t* starts, const int64_t* stops, size_t count)
      : data_(data), starts_(starts), stops_(stops), count_(count) {
    for (size_t i = 0; i < count; ++i) {
      if (starts[i] < 0 || starts[i] > stops[i] || uint64_t(stops[i]) > data.size()) {
        throw std::invalid_argument("a record lies outside its buffer");
      }
    }
  }

  size_t size() const { return count_; }
  size_t bytes() const {
    size_t sum = 0;
    for (size_t i = 0; i < count_; ++i) sum += (*this)[i].size();
    return sum;
  }
  // Up to `most` of them.
  Records part(size_t first, size_t most) const {
    Records some = *this;
    some.starts_ += first, some.stops_ += first, some.count_ = std::min(most, count_ - first);
    return some;
  }
  // Without so many bytes at the start and the end of each, which they must all have.
  Records within(size_t head, size_t tail) const {
    Records inner = *this;
    inner.head_ += head, inner.tail_ += tail;
    return inner;
  }
  bool is_large() const { return data_.size() > 1 << 20; }
  Bytes operator[](size_t i) const {
    return {data_.begin + starts_[i] + head_, data_.begin + stops_[i] - tail_};
  }

  // Asks for the start of record `i`, if there is one. A piece is larger than the near caches, and
  // the processor doesn't foresee reads that hop through it.
  void prefetch(size_t i) const {
    if (i < count_) feedline::prefetch((*this)[i].begin, std::min<size_t>((*this)[i].size(), 4096));
  }

  // Record `i`, with `Buffer::kSlack` readable bytes after it. It may be a copy in `scratch`.
  Bytes padded(size_t i, Buffer& scratch) const {
    Bytes record = (*this)[i];
    if (size_t(data_.end - record.end) >= Buffer::kSlack) return record;
    scratch.resize(record.size());
    if (record.size()) std::memcpy(scratch.data(), record.begin, record.size());
    std::memset(scratch.data() + record.size(), 0, Buffer::kSlack);
    return {scratch.data(), scratch.data() + record.size()};
  }

 private:
  Bytes data_;
  const int64_t* starts_;
  const int64_t* stops_;
  size_t count_, head_ = 0, tail_ = 0;
};

// Records that a kernel writes, one after another.
struct WrittenRecords {
  WrittenRecords() {
    data.room(0);
    finish_record();
  }
  void finish_record() { offsets.push<int64_t>(data.size()); }

  Buffer data;
  Buffer offsets;
};

}  // namespace feedline
