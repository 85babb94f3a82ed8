#include "collate/gather.h"

#include <numeric>

#include "collate/items.h"
#include "core/cpu.h"

namespace feedline {
namespace {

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
