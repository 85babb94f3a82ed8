// One feature's buffers, filled row after row.
#pragma once

#include <vector>

#include "core/arrow_type.h"
#include "core/offsets.h"
#include "records/example.h"

namespace feedline {

// How many lists lie around the values.
enum class Depth : uint8_t { kScalar, kList, kSteps };

struct FeatureColumn {
  static constexpr size_t kStretch = 64;  // The rows that `present` has bits for.

  FeatureColumn(Kind kind, Depth depth, size_t rows);

  // The values held. A numeric scalar column keeps its rows in `scalars` and none here.
  int64_t value_count() const {
    if (kind == Kind::kBytes) return byte_offsets.size() / 8 - 1;
    return values.size() >> (kind == Kind::kFloat ? 2 : 3);
  }
  int64_t step_count() const { return step_offsets.lists(); }

  void append_bytes(Bytes value) {
    // Most values are short ids, and both buffers have the slack for a copy of fixed size.
    uint8_t* out = values.room(value.size());
    std::memcpy(out, value.begin, 16);
    if (value.size() > 16) std::memcpy(out, value.begin, value.size());
    values.advance(value.size());
    byte_offsets.push<int64_t>(values.size());
  }
  void finish_step() { step_offsets.add(value_count()); }

  // Makes room for so many rows in all.
  void reserve_rows(size_t rows);
  void truncate_values(int64_t count);
  // Forgets `row` and those after it, which must all lie in the current stretch.
  void truncate_rows(size_t row);
  void zero_scalars(size_t row, size_t count) {
    if (scalars) std::memset(scalars + row * width, 0, count * width);
  }
  // Not needed for a numeric scalar column.
  void finish_row(size_t row) {
    if (depth != Depth::kScalar) {
      row_offsets.add(depth == Depth::kList ? value_count() : step_count());
    } else if (kind == Kind::kBytes && !(present >> row % kStretch & 1)) {
      byte_offsets.push<int64_t>(values.size());  // A null takes a slot too.
    }
  }
  // After each stretch of rows, and after the last row.
  void finish_stretch() { validity.push(std::exchange(present, 0)); }

  // Gives the buffers away.
  Column finish(int64_t rows) &&;

  uint8_t* scalars = nullptr;  // Null unless this is a numeric scalar column.
  uint64_t present = 0;
  uint32_t width = 0;
  Kind kind;
  Depth depth;

  Buffer validity, values, byte_offsets, scalar_values;
  OffsetWriter step_offsets, row_offsets;
  std::vector<int64_t> null_steps;

 private:
  Column finish_values(int64_t count, Shared<uint8_t> valid) &&;
};

// That of a finished column. A feature of no kind has nulls, or lists of those.
ArrowType arrow_type(Kind kind, Depth depth);

}  // namespace feedline
