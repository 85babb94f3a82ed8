#include <numeric>

#include "collate/gather.h"
#include "collate/items.h"
#include "core/cpu.h"

namespace feedline {
namespace {

// Puts some of the gather's columns one after the other in each batch's block, if it has one.
void copy_columns(const Selection& selection, const BlockGather& gather, size_t first, size_t stop,
                  const std::vector<uint8_t*>& blocks) {
  for (size_t i = first, before = 0; i < stop; before += gather.widths[i++]) {
    const size_t width = gather.widths.at(i);
    copy_items(selection, selection.inputs(gather.slots[i], 0, width), width, [&](size_t batch) {
      return blocks[batch] ? blocks[batch] + before * selection.rows(batch) : nullptr;
    });
  }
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
    std::vector<Buffer> memory;
    std::vector<uint8_t*> bands;
    for (size_t batch = 0; batch < parts.size(); ++batch) {
      bands.push_back(memory.emplace_back(selection.rows(batch) * band_width).data());
    }
    copy_columns(selection, gather, first, next, bands);
    for (size_t batch = 0; batch < parts.size(); ++batch) {
      std::vector<const uint8_t*> columns{bands[batch]};
      for (size_t width : widths) columns.push_back(columns.back() + width * selection.rows(batch));
      columns.pop_back();
      interleave(columns, widths, selection.real_rows(batch),
                 parts[batch].buffers[0].data() + offset, spacing);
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

}  // namespace

std::vector<Part> BlockGather::run(const Selection& selection) const {
  const size_t row_width = sum(widths);
  std::vector<Part> parts(selection.batches());
  std::vector<uint8_t*> blocks(parts.size());
  for (size_t batch = 0; batch < parts.size(); ++batch) {
    if (may_borrow) parts[batch].borrowed = selection.borrowed(batch, slots);
    if (!parts[batch].borrowed.empty()) continue;
    Buffer& block = parts[batch].buffers.emplace_back(selection.rows(batch) * row_width);
    blocks[batch] = block.data();
    if (side_by_side) parts[batch].sizes.assign(widths.begin(), widths.end());
    if (selection.real_rows(batch) < selection.rows(batch)) {
      std::memset(block.data(), 0, block.size());
    }
  }
  if (side_by_side && slots.size() > 1) {
    (selection.is_range() ? interleave_range : interleave_scattered)(selection, *this, parts);
  } else {
    copy_columns(selection, *this, 0, slots.size(), blocks);
  }
  return parts;
}

}  // namespace feedline
