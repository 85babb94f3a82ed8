// What the encoders of features share: the columns that they read, and those that they write.
#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "core/arrow_abi.h"
#include "core/buffer.h"

namespace feedline {

// Some consecutive elements of an Arrow array.
struct Elements {
  const ArrowArray* array;
  char format;    // The first character of Arrow's format string.
  int64_t start;  // In the array's buffers: its own offset is included.
  int64_t length;

  bool has_nulls() const { return array->null_count != 0 && array->buffers[0]; }
  bool valid(int64_t i) const {
    const auto* bits = static_cast<const uint8_t*>(array->buffers[0]);
    return !has_nulls() || bits[(start + i) >> 3] >> ((start + i) & 7) & 1;
  }
  template <class T>
  const T* data() const {
    return static_cast<const T*>(array->buffers[1]) + start;
  }
};

// A column of plain values, each of which counts as a list of one, or of lists.
class Rows {
 public:
  Rows(const ArrowSchema& batch_type, const ArrowArray& batch, int64_t column);

  int64_t size() const { return rows_.length; }
  bool is_list() const { return rows_.format == '+'; }
  bool valid(int64_t row) const { return rows_.valid(row); }
  bool has_nulls() const { return rows_.has_nulls(); }
  const Elements& values() const { return values_; }
  // Where a row's values begin among `values()`.
  int64_t begin(int64_t row) const {
    return wide_ ? wide_[row] - wide_[0] : narrow_ ? narrow_[row] - narrow_[0] : row;
  }
  // Whether each row is valid and holds one element.
  bool one_each() const;
  // Writes where each row begins, and where the last one ends.
  void write_splits(int64_t* splits) const;

 private:
  Elements rows_, values_;
  const int64_t* wide_ = nullptr;
  const int32_t* narrow_ = nullptr;
};

// The values in each row of an output: none stands for lists of any length, and 0 for plain values.
using Shape = std::optional<int64_t>;

struct Encoded {
  Shape shape;
  int64_t rows;
  size_t width;  // Of a value, in bytes.
  Buffer values, offsets, validity;
  int64_t nulls = 0;

  Encoded(Shape shape, int64_t rows, size_t width);
  void set_null(int64_t row);
  // Asks `is_valid` about each row, in order.
  template <class IsValid>
  void set_validity(IsValid is_valid) {
    validity.resize((rows + 63) / 64 * 8);
    nulls = rows;
    for (int64_t first = 0; first < rows; first += 64) {
      uint64_t bits = 0;
      const int64_t count = std::min<int64_t>(64, rows - first);
      for (int64_t i = 0; i < count; ++i) bits |= uint64_t{is_valid(first + i)} << i;
      validity.data<uint64_t>()[first / 64] = bits;
      nulls -= __builtin_popcountll(bits);
    }
  }
  // The only row, so many times.
  Encoded repeated(int64_t times) const;
  void export_to(ArrowArray* array) &&;
};

// A row that can't be encoded. Python words the message.
struct Unencodable {
  int64_t row;
  const char* cause;
  std::string found;
};

}  // namespace feedline
