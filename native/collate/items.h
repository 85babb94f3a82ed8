// Copying from inputs that have one item a row.
#pragma once

#include "collate/selection.h"

namespace feedline {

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

}  // namespace feedline
