// Columns in the one form that batches are gathered from: list levels over fixed-width items.
#pragma once

#include <vector>

#include "core/windows.h"

namespace feedline {

struct Input {
  Input() = default;
  // Makes items of all that lies below `depth` list levels. Those deeper lists must be even.
  Input(const Column& column, int64_t rows, size_t depth, size_t width);

  // The elements in a list of `level`.
  int64_t length(size_t level, int64_t index) const {
    return stops ? stops[index] - levels[0][index] : levels[level].length(index);
  }

  void copy(int64_t first, int64_t count, uint8_t* out) const {
    if (copier) return copier(items, first, count, out);
    if (count) std::memcpy(out, items + first * width, count * width);
  }

  // Null unless this input is all that holds its items, which a batch may then take as they are.
  const Shared<void>* own_items() const;

  std::vector<Splits> levels;
  const uint8_t* items = nullptr;
  size_t width = 0;
  Column column;  // Holds the memory.
  // For windows, whose one level has only their starts, and whose items may have another type.
  const int64_t* stops = nullptr;
  Copier copier = nullptr, streamer = nullptr;
};

// The inputs of a run of rows, each in its slot.
struct Piece : std::enable_shared_from_this<Piece> {
  // Some of its rows.
  std::shared_ptr<Piece> part(int64_t start, int64_t stop) const;
  const Piece& with_inputs() const { return whole ? *whole : *this; }
  // For a piece whose rows are each gathered once, and none of whose memory came from a user.
  void offer_items();

  int64_t rows = 0;
  std::vector<Input> inputs;
  std::vector<const Shared<void>*> offered;  // Each input's `own_items`, if they are offered.
  double check_seconds = 0;                  // What the operations of its layouts took.
  // A part has no inputs of its own.
  Shared<Piece> whole;
  int64_t first = 0;
};

}  // namespace feedline
