// Columns in the one form that batches are gathered from: list levels over fixed-width items.
#pragma once

#include <vector>

#include "core/column.h"

namespace feedline {

struct Input {
  // Makes items of all that lies below `depth` list levels. Those deeper lists must be even.
  Input(const Column& column, int64_t rows, size_t depth, size_t width);

  std::vector<Splits> levels;
  const uint8_t* items;
  size_t width;
  Column column;  // Holds the memory.
};

// The inputs of a run of rows, each in its slot.
struct Piece : std::enable_shared_from_this<Piece> {
  int64_t rows = 0;
  std::vector<Input> inputs;
  double check_seconds = 0;  // What the operations of its layouts took.
};

}  // namespace feedline
