// Copies chosen rows of pieces into fresh buffers, one input at a time across all the batches.
// Rows that only fill up a batch are zeros or empty lists.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "collate/selection.h"

namespace feedline {

// What one gather makes for one batch.
struct Part {
  std::vector<Buffer> buffers;
  std::vector<int64_t> sizes;
  std::vector<Shared<void>> borrowed;  // In place of a block's buffer, the items of each slot.
};

// One buffer of inputs without levels: each after the other, or side by side in each row, in
// which case the sizes are the widths.
struct BlockGather {
  std::vector<size_t> slots;
  std::vector<size_t> widths;
  bool side_by_side;
  bool may_borrow = false;
  std::vector<Part> run(const Selection& selection) const;
};

// Buffers: the items, then each level's int64 splits. With `coordinates`, the splits give way to
// each item's row and position in every level, and the sizes are the longest list of each level.
struct JaggedGather {
  size_t slot, depth, width;
  bool coordinates;
  std::vector<Part> run(const Selection& selection) const;
};

// Buffers: int64 ids and int32 lengths, key after key, then float32 weights if any key has them.
// Sizes: the ids of each key.
struct KeyedGather {
  std::vector<size_t> slots;
  std::vector<std::optional<size_t>> weight_slots;
  std::vector<Part> run(const Selection& selection) const;
};

// Buffers: the padded items, each row's int64 length, and a mask of the items if asked for.
// Sizes: the extent of each level. `keep_last` and `pad_left` concern the first level.
struct PaddedGather {
  size_t slot;
  std::vector<std::optional<int64_t>> extents;  // None stands for the batch's longest list.
  std::string pad;                              // One item.
  bool keep_last, pad_left, masked;
  double most_bytes;  // Of a batch.
  std::string name;
  std::vector<Part> run(const Selection& selection) const;
};

// Another gather, whose rows are the elements of each row's list: the candidates of requests.
// Without one, its one buffer has the int64 row of each element.
struct ElementGather {
  using Inner = std::variant<BlockGather, JaggedGather, KeyedGather, PaddedGather>;
  std::vector<size_t> slots;  // Those whose first level is these lists. There is at least one.
  std::optional<Inner> inner;
  std::vector<Part> run(const Selection& selection) const;
  // Those slots of a piece, without their first level.
  Piece elements_of(const Piece& piece) const;
};

using Gather = std::variant<BlockGather, JaggedGather, KeyedGather, PaddedGather, ElementGather>;

struct TooLarge : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace feedline
