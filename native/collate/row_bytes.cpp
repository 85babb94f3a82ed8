#include "collate/row_bytes.h"

#include <algorithm>
#include <numeric>

namespace feedline {
namespace {

// The bytes that each gather makes of all the rows of one piece.
struct Measure {
  const Piece& piece;

  double items(size_t slot) const {
    const Input& input = piece.inputs.at(slot);
    int64_t count = input.stops ? 0 : piece.rows;
    for (int64_t row = 0; input.stops && row < piece.rows; ++row) count += input.length(0, row);
    if (input.stops) return count;
    for (const Splits& level : input.levels) count = level[count];
    return count;
  }

  double operator()(const BlockGather& gather) const {
    return piece.rows * std::accumulate(gather.widths.begin(), gather.widths.end(), 0.0);
  }

  double operator()(const JaggedGather& gather) const {
    const size_t places = gather.coordinates ? 8 * (gather.depth + 1) : 0;
    return items(gather.slot) * (gather.width + places) + 8.0 * piece.rows * gather.depth;
  }

  double operator()(const KeyedGather& gather) const {
    const bool has_weights = std::any_of(gather.weight_slots.begin(), gather.weight_slots.end(),
                                         [](auto slot) { return slot.has_value(); });
    double bytes = 0;
    for (size_t slot : gather.slots) bytes += items(slot) * (has_weights ? 12 : 8) + 4 * piece.rows;
    return bytes;
  }

  double operator()(const ElementGather& gather) const {
    const Piece elements = gather.elements_of(piece);
    return gather.inner ? std::visit(Measure{elements}, *gather.inner) : 8.0 * elements.rows;
  }

  // Where a batch's longest list sets an extent, the piece's stands for it.
  double operator()(const PaddedGather& gather) const {
    double bytes = double(piece.rows) * (gather.pad.size() + gather.masked);
    int64_t lists = piece.rows;
    for (size_t level = 0; level < gather.extents.size(); ++level) {
      const Input& input = piece.inputs.at(gather.slot);
      int64_t extent = gather.extents[level].value_or(0);
      for (int64_t i = 0; !gather.extents[level] && i < lists; ++i) {
        extent = std::max(extent, input.length(level, i));
      }
      bytes *= extent;
      if (level + 1 < gather.extents.size()) lists = input.levels.at(level)[lists];
    }
    return bytes;
  }
};

}  // namespace

int64_t row_bytes(const std::vector<Gather>& gathers, const std::vector<const Piece*>& pieces) {
  double bytes = 0, rows = 0;
  for (const Piece* piece : pieces) {
    for (const Gather& gather : gathers) bytes += std::visit(Measure{piece->with_inputs()}, gather);
    rows += piece->with_inputs().rows;
  }
  return std::min(bytes / std::max(rows, 1.0), 1e12);
}

}  // namespace feedline
