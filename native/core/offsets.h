// Writes where lists end. It stores nothing for as long as each has one value, as most lists of
// many features do.
#pragma once

#include "core/column.h"

namespace feedline {

class OffsetWriter {
 public:
  // There will be about so many lists.
  explicit OffsetWriter(size_t expected = 0) : expected_(expected) {}

  int64_t lists() const { return lists_; }
  bool is_one_each() const { return !ends_.data(); }
  // The values in the first `count` lists.
  int64_t values_in(int64_t count) const {
    return is_one_each() ? count : ends_.data<int64_t>()[count];
  }

  void add(int64_t end) {
    if (!is_one_each() || end != lists_ + 1) *room(1) = end;
    ++lists_;
  }
  void add_singles(int64_t count);
  // Where the ends of `count` more lists go. `advance` then counts those that were written.
  int64_t* room(int64_t count) {
    if (is_one_each()) write_out();
    ends_.resize((lists_ + 1) * sizeof(int64_t));
    return ends_.room<int64_t>(count * sizeof(int64_t));
  }
  void advance(int64_t count) { lists_ += count; }
  void truncate(int64_t count) { lists_ = count; }

  Column finish(Column values, Shared<uint8_t> valid) &&;

 private:
  void write_out();

  Buffer ends_;
  int64_t lists_ = 0;
  size_t expected_;
};

}  // namespace feedline
