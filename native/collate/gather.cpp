#include "collate/gather.h"

#include <numeric>

#include "core/cpu.h"

namespace feedline {
namespace {

using Inputs = std::vector<const Input*>;

// Copies one item a row to `destination(batch)`, for every batch that has one.
template <class Destination>
void copy_items(const Selection& selection, const Inputs& inputs, size_t item_width,
                Destination destination) {
  if (item_width == 0) return;
  std::vector<const uint8_t*> bases;
  for (const Input* input : inputs) bases.push_back(input->items);
  selection.warm(inputs);
  with_width(item_width, [&](auto width) {
    for (size_t batch = 0; batch < selection.batches(); ++batch) {
      uint8_t* const first = destination(batch);
      if (!first) continue;
      selection.each_run(batch, [out = first, items = bases.data(), width](
                                    size_t piece, int64_t row, auto count) mutable {
        std::memcpy(out, items[piece] + row * width, count * width);
        out += count * width;
      });
    }
  });
}

// Four columns of four bytes, four rows at a time. Returns the rows that it has done.
size_t interleave_four(const uint8_t* const* columns, size_t first, size_t count, uint8_t* out,
                       size_t stride) {
  using Four = uint32_t __attribute__((vector_size(16)));
  const auto lows = [](Four a, Four b) { return Four{a[0], b[0], a[1], b[1]}; };
  const auto highs = [](Four a, Four b) { return Four{a[2], b[2], a[3], b[3]}; };
  const uint8_t* const from[] = {columns[0], columns[1], columns[2], columns[3]};
  size_t row = 0;
  for (; row + 4 <= count; row += 4) {
    const auto in = [&](int column) { return load<Four>(from[column] + 4 * (first + row)); };
    const Four a = lows(in(0), in(2)), b = lows(in(1), in(3));
    const Four c = highs(in(0), in(2)), d = highs(in(1), in(3));
    const Four rows[] = {lows(a, b), highs(a, b), lows(c, d), highs(c, d)};
    for (int i = 0; i < 4; ++i) std::memcpy(out + (row + i) * stride, &rows[i], sizeof(Four));
  }
  return row;
}

size_t sum(const std::vector<size_t>& widths) {
  return std::accumulate(widths.begin(), widths.end(), size_t{0});
}

// Turns columns into rows that start `spacing` apart, a few rows at a time to stay in the cache.
void interleave(const std::vector<const uint8_t*>& columns, const std::vector<size_t>& widths,
                size_t rows, uint8_t* matrix, size_t spacing) {
  constexpr size_t kTileRows = 64, kAhead = 16, kFours[] = {4, 4, 4, 4};
  const bool streams = rows > kTileRows && rows * spacing >= kStreamedBytes;
  const size_t stride = streams ? sum(widths) : spacing;
  const Buffer scratch = streams ? Buffer(kTileRows * stride) : Buffer();
  for (size_t first = 0; first < rows; first += kTileRows) {
    const size_t count = std::min(kTileRows, rows - first);
    uint8_t* const out = matrix + first * spacing;
    uint8_t* const tile = streams ? scratch.data() : out;
    size_t done = 0, done_until = 0;  // So many rows of the columns before that one.
    for (size_t at = 0, offset = 0; at < columns.size(); offset += widths[at++]) {
      if (!widths[at]) continue;
      // The processor foresees neither: the same rows of a later column, and the next tile.
      if (const size_t later = at + kAhead; later < columns.size()) {
        prefetch(columns[later] + first * widths[later], count * widths[later]);
      }
      if (!streams) prefetch(tile + count * (stride + offset), count * widths[at]);
      if (at >= done_until) {
        const bool are_four =
            at + 4 <= widths.size() && std::equal(kFours, kFours + 4, &widths[at]);
        done = are_four ? interleave_four(&columns[at], first, count, tile + offset, stride) : 0;
        done_until = at + (are_four ? 4 : 1);
      }
      with_width(widths[at], [=, from = columns[at] + first * widths[at]](auto width) {
        for (size_t i = done; i < count; ++i) {
          std::memcpy(tile + offset + i * stride, from + i * width, width);
        }
      });
    }
    const size_t together = stride == spacing ? count : 1;
    for (size_t row = 0; streams && row < count; row += together) {
      stream(out + row * spacing, tile + row * stride, together * stride);
    }
  }
  if (streams) finish_streaming();
}

// Scattered rows are gathered column by column first. Doing that for a band of columns at a time
// spares a wide matrix a copy of its own size.
void interleave_scattered(const Selection& selection, const BlockGather& gather,
                          std::vector<Part>& parts) {
  constexpr size_t kBandBytes = 512;
  const size_t spacing = sum(gather.widths);
  for (size_t next = 0, offset = 0; next < gather.slots.size();) {
    const size_t first = next;
    std::vector<size_t> widths;
    size_t band_width = 0;
    while (next < gather.slots.size() && band_width < kBandBytes) {
      band_width += widths.emplace_back(gather.widths.at(next++));
    }
    std::vector<Buffer> bands;
    for (size_t batch = 0; batch < parts.size(); ++batch) {
      bands.emplace_back(selection.real_rows(batch) * band_width);
    }
    for (size_t i = 0, before = 0; i < widths.size(); before += widths[i++]) {
      copy_items(
          selection, selection.inputs(gather.slots[first + i], 0, widths[i]), widths[i],
          [&](size_t batch) { return bands[batch].data() + before * selection.real_rows(batch); });
    }
    for (size_t batch = 0; batch < parts.size(); ++batch) {
      const size_t rows = selection.real_rows(batch);
      std::vector<const uint8_t*> columns{bands[batch].data()};
      for (size_t width : widths) columns.push_back(columns.back() + width * rows);
      columns.pop_back();
      interleave(columns, widths, rows, parts[batch].buffers[0].data() + offset, spacing);
    }
    offset += band_width;
  }
}

// Consecutive rows go straight from the pieces into the matrices.
void interleave_range(const Selection& selection, const BlockGather& gather,
                      std::vector<Part>& parts) {
  std::vector<Inputs> inputs;
  for (size_t i = 0; i < gather.slots.size(); ++i) {
    inputs.push_back(selection.inputs(gather.slots[i], 0, gather.widths.at(i)));
  }
  std::vector<const uint8_t*> columns(inputs.size());
  const size_t stride = sum(gather.widths);
  for (size_t batch = 0; batch < parts.size(); ++batch) {
    uint8_t* out = parts[batch].buffers[0].data();
    selection.each_run(batch, [&](size_t piece, int64_t row, size_t count) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        columns[i] = inputs[i][piece]->items + row * gather.widths[i];
      }
      interleave(columns, gather.widths, count, out, stride);
      out += count * stride;
    });
  }
}

struct Span {
  const uint8_t* data;
  size_t bytes;
};

Buffer concatenate(const std::vector<Span>& spans, size_t bytes) {
  constexpr size_t kAhead = 8;
  Buffer joined(bytes);
  uint8_t* out = joined.data();
  for (size_t i = 0; i < spans.size(); ++i) {
    if (i + kAhead < spans.size()) {
      const Span& next = spans[i + kAhead];
      prefetch(next.data, std::min<size_t>(next.bytes, 512));
    }
    std::memcpy(out, spans[i].data, spans[i].bytes);
    out += spans[i].bytes;
  }
  return joined;
}

// Replaces a part's splits by coordinates, working down from the rows.
void to_coordinates(Part& part) {
  Buffer above;
  for (size_t rank = 1; rank < part.buffers.size(); ++rank) {
    const int64_t* splits = part.buffers[rank].data<int64_t>();
    const int64_t lists = part.buffers[rank].size() / sizeof(int64_t) - 1;
    Buffer below(splits[lists] * (rank + 1) * sizeof(int64_t));
    int64_t* out = below.data<int64_t>();
    int64_t longest = 0;
    for (int64_t list = 0; list < lists; ++list) {
      const int64_t* prefix = rank == 1 ? &list : above.data<int64_t>() + list * rank;
      const int64_t length = splits[list + 1] - splits[list];
      longest = std::max(longest, length);
      for (int64_t position = 0; position < length; ++position) {
        for (size_t axis = 0; axis < rank; ++axis) *out++ = prefix[axis];
        *out++ = position;
      }
    }
    part.sizes.push_back(longest);
    above = std::move(below);
  }
  part.buffers.resize(1);
  part.buffers.push_back(std::move(above));
}

bool has_windows(const Inputs& inputs) {
  return std::any_of(inputs.begin(), inputs.end(), [](const Input* input) { return input->stops; });
}

// Calls `visit(input, first item, count)` for the list of each of a batch's rows.
template <class Visit>
void each_list(const Selection& selection, size_t batch, const Inputs& inputs, Visit visit) {
  selection.each_run(batch, [&](size_t piece, int64_t first, int64_t count) {
    const Input& input = *inputs[piece];
    for (int64_t row = first; row < first + count; ++row) {
      visit(input, input.levels[0][row], input.length(0, row));
    }
  });
}

void copy_windows(const Selection& selection, size_t batch, const Inputs& inputs, uint8_t* out) {
  size_t bytes = 0;
  each_list(selection, batch, inputs,
            [&](const Input& input, int64_t, int64_t count) { bytes += count * input.width; });
  each_list(selection, batch, inputs, [&](const Input& input, int64_t first, int64_t count) {
    const bool streams = bytes >= kStreamedBytes && input.streamer;
    streams ? input.streamer(input.items, first, count, out) : input.copy(first, count, out);
    out += count * input.width;
  });
  finish_streaming();
}

Part jagged_windows(const Selection& selection, size_t batch, const Inputs& inputs, size_t width) {
  Buffer splits;
  int64_t total = 0;
  splits.push(total);
  each_list(selection, batch, inputs,
            [&](const Input&, int64_t, int64_t count) { splits.push(total += count); });
  for (size_t row = selection.real_rows(batch); row < selection.rows(batch); ++row) {
    splits.push(total);
  }
  Part part;
  copy_windows(selection, batch, inputs, part.buffers.emplace_back(total * width).data());
  part.buffers.push_back(std::move(splits));
  return part;
}

bool one_a_row(const Inputs& inputs) {
  return std::all_of(inputs.begin(), inputs.end(), [](const Input* input) {
    return !input->levels[0].at && input->levels[0].stride == 1;
  });
}

// Copies the items of inputs with one level to `destination(batch)`, for every batch.
template <size_t Width, class Destination>
void copy_lists(const Selection& selection, const Inputs& inputs, bool streams,
                Destination destination) {
  constexpr size_t kLeastStreamed = 1024;  // Less has too many cache lines that it only shares.
  if (one_a_row(inputs) && !streams) return copy_items(selection, inputs, Width, destination);
  for (size_t batch = 0; batch < selection.batches(); ++batch) {
    uint8_t* out = destination(batch);
    if (has_windows(inputs)) {
      copy_windows(selection, batch, inputs, out);
      continue;
    }
    selection.each_run(batch, [&](size_t piece, int64_t row, auto count) {
      const Input& input = *inputs[piece];
      const int64_t first = input.levels[0][row];
      const size_t bytes = (input.levels[0][row + count] - first) * Width;
      if (!bytes) return;
      const uint8_t* const from = input.items + first * Width;
      if (streams && bytes >= kLeastStreamed) {
        stream(out, from, bytes);
      } else {
        std::memcpy(out, from, bytes);
      }
      out += bytes;
    });
  }
  if (streams) finish_streaming();
}

// Writes the length of each of a batch's rows and returns their sum.
int64_t write_lengths(const Selection& selection, size_t batch, const Inputs& inputs,
                      int32_t* lengths) {
  const size_t real = selection.real_rows(batch);
  std::fill(lengths + real, lengths + selection.rows(batch), 0);
  if (one_a_row(inputs)) {
    std::fill_n(lengths, real, 1);
    return real;
  }
  int64_t total = 0;
  each_list(selection, batch, inputs,
            [&](const Input&, int64_t, int64_t count) { *lengths++ = count, total += count; });
  if (total > INT32_MAX) throw TooLarge("a key has 2^31 ids or more. Use smaller batches");
  return total;
}

}  // namespace

std::vector<Part> BlockGather::run(const Selection& selection) const {
  const size_t row_width = sum(widths);
  std::vector<Part> parts(selection.batches());
  for (size_t batch = 0; batch < parts.size(); ++batch) {
    if (may_borrow) parts[batch].borrowed = selection.borrowed(batch, slots);
    if (!parts[batch].borrowed.empty()) continue;
    Buffer& block = parts[batch].buffers.emplace_back(selection.rows(batch) * row_width);
    if (side_by_side) parts[batch].sizes.assign(widths.begin(), widths.end());
    if (selection.real_rows(batch) < selection.rows(batch)) {
      std::memset(block.data(), 0, block.size());
    }
  }
  if (side_by_side && slots.size() > 1) {
    (selection.is_range() ? interleave_range : interleave_scattered)(selection, *this, parts);
    return parts;
  }
  size_t offset = 0;
  for (size_t i = 0; i < slots.size(); ++i) {
    copy_items(selection, selection.inputs(slots[i], 0, widths.at(i)), widths[i],
               [&](size_t batch) -> uint8_t* {
                 if (parts[batch].buffers.empty()) return nullptr;
                 return parts[batch].buffers[0].data() + offset * selection.rows(batch);
               });
    offset += widths[i];
  }
  return parts;
}

std::vector<Part> JaggedGather::run(const Selection& selection) const {
  if (depth == 0) throw std::invalid_argument("a jagged input needs a level");
  const Inputs inputs = selection.inputs(slot, depth, width);
  std::vector<Part> parts(selection.batches());
  std::vector<Span> spans;
  for (size_t batch = 0; batch < parts.size(); ++batch) {
    if (has_windows(inputs)) {
      parts[batch] = jagged_windows(selection, batch, inputs, width);
      if (coordinates) to_coordinates(parts[batch]);
      continue;
    }
    std::vector<Buffer>& buffers = parts[batch].buffers;
    buffers.resize(1 + depth);
    buffers[1].room((selection.rows(batch) + 1) * sizeof(int64_t));
    for (size_t level = 0; level < depth; ++level) buffers[1 + level].push<int64_t>(0);
    std::vector<int64_t> totals(depth);
    spans.clear();
    selection.each_run(batch, [&](size_t piece, int64_t first, int64_t count) {
      const Input& input = *inputs[piece];
      for (size_t level = 0; level < depth; ++level) {
        const Splits splits = input.levels[level];
        int64_t* out = buffers[1 + level].room<int64_t>(count * sizeof(int64_t));
        const int64_t start = splits[first], shift = totals[level] - start;
        if (splits.at) {
          for (int64_t i = 0; i < count; ++i) out[i] = splits.at[first + i + 1] + shift;
        } else {
          for (int64_t i = 0, end = totals[level]; i < count; ++i) out[i] = end += splits.stride;
        }
        buffers[1 + level].advance(count * sizeof(int64_t));
        count = splits[first + count] - start;
        first = start;
        totals[level] += count;
      }
      if (count) spans.push_back({input.items + first * width, count * width});
    });
    for (size_t row = selection.real_rows(batch); row < selection.rows(batch); ++row) {
      buffers[1].push(totals[0]);
    }
    buffers[0] = concatenate(spans, totals.back() * width);
    if (coordinates) to_coordinates(parts[batch]);
  }
  return parts;
}

std::vector<Part> KeyedGather::run(const Selection& selection) const {
  const bool weighted = std::any_of(weight_slots.begin(), weight_slots.end(),
                                    [](auto slot) { return slot.has_value(); });
  std::vector<Part> parts(selection.batches());
  for (size_t batch = 0; batch < parts.size(); ++batch) {
    parts[batch].buffers.resize(2 + weighted);
    parts[batch].buffers[1].resize(slots.size() * selection.rows(batch) * sizeof(int32_t));
  }
  std::vector<Inputs> ids;
  for (size_t key = 0; key < slots.size(); ++key) {
    ids.push_back(selection.inputs(slots[key], 1, sizeof(int64_t)));
    for (size_t batch = 0; batch < parts.size(); ++batch) {
      int32_t* lengths = parts[batch].buffers[1].data<int32_t>() + key * selection.rows(batch);
      parts[batch].sizes.push_back(write_lengths(selection, batch, ids[key], lengths));
    }
  }
  bool streams = false;
  for (Part& part : parts) {
    const size_t total = std::accumulate(part.sizes.begin(), part.sizes.end(), size_t{0});
    streams |= selection.is_range() && total * sizeof(int64_t) >= kStreamedBytes;
    part.buffers[0].room(total * sizeof(int64_t));
    if (weighted) part.buffers[2].room(total * sizeof(float));
  }
  for (size_t key = 0; key < slots.size(); ++key) {
    auto claim = [&](size_t batch, size_t index, size_t width) {
      Buffer& buffer = parts[batch].buffers[index];
      uint8_t* start = buffer.data() + buffer.size();
      buffer.advance(parts[batch].sizes[key] * width);
      return start;
    };
    copy_lists<8>(selection, ids[key], streams, [&](size_t batch) { return claim(batch, 0, 8); });
    if (const auto slot = weight_slots.at(key)) {
      copy_lists<4>(selection, selection.inputs(*slot, 1, sizeof(float)), streams,
                    [&](size_t batch) { return claim(batch, 2, 4); });
    } else if (weighted) {
      for (size_t batch = 0; batch < parts.size(); ++batch) {
        std::fill_n(reinterpret_cast<float*>(claim(batch, 2, 4)), parts[batch].sizes[key], 1.0f);
      }
    }
  }
  return parts;
}

}  // namespace feedline
