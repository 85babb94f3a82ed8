// One feature's Arrow buffers, filled a record at a time.
#pragma once

#include <vector>

#include "core/arrow_abi.h"
#include "records/example.h"
#include "records/number_forms.h"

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
  int64_t step_count() const { return step_offsets.size() / 8 - 1; }

  void append_bytes(Bytes value) {
    // Most values are short ids, and both buffers have the slack for a copy of fixed size.
    uint8_t* out = values.room(value.size());
    std::memcpy(out, value.begin, 16);
    if (value.size() > 16) std::memcpy(out, value.begin, value.size());
    values.advance(value.size());
    byte_offsets.push<int64_t>(values.size());
  }
  void finish_step() { step_offsets.push<int64_t>(value_count()); }

  void truncate_values(int64_t count);
  // Forgets what was added to the unfinished `row`.
  void clear_row(size_t row);
  // Not needed for a numeric scalar column.
  void finish_row(size_t row) {
    if (depth != Depth::kScalar) {
      row_offsets.data<int64_t>()[row + 1] = depth == Depth::kList ? value_count() : step_count();
    } else if (kind == Kind::kBytes && !(present >> row % 64 & 1)) {
      byte_offsets.push<int64_t>(values.size());  // A null takes a slot too.
    }
  }
  // After each stretch of rows, and after the last row.
  void finish_stretch();

  // Gives the buffers away.
  void export_to(ArrowArray* array, int64_t rows) &&;

  // What the fast path reads comes first, in one cache line.
  uint8_t* scalars = nullptr;  // Null unless this is a numeric scalar column.
  uint64_t present = 0;
  const NumberForms* forms;
  uint64_t empty_run;
  uint32_t width = 0;
  Kind kind;
  Depth depth;

  Buffer values, byte_offsets, step_offsets, row_offsets, scalar_values, validity;
  std::vector<int64_t> null_steps;
};

// Makes `batch` a struct array that owns the columns' buffers.
void export_batch(std::vector<FeatureColumn> columns, int64_t rows, ArrowArray* batch);

}  // namespace feedline
