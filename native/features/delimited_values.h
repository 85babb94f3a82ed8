// Cutting texts into the values that they hold, and finding keys among a map's.
#pragma once

#include <string_view>

#include "core/buffer.h"

namespace feedline {

// The buffers of an Arrow array of large binary values.
struct TextArray {
  const int64_t* offsets;
  const char* bytes;
  int64_t size;

  std::string_view operator[](int64_t i) const {
    return {bytes + offsets[i], size_t(offsets[i + 1] - offsets[i])};
  }
};

struct TextBuffers {
  Buffer offsets, bytes;

  TextBuffers() { offsets.push<int64_t>(0); }
  int64_t size() const { return offsets.size() / sizeof(int64_t) - 1; }
  void add(std::string_view text) {
    bytes.append(text.data(), text.size());
    offsets.push<int64_t>(bytes.size());
  }
};

// Adds the parts of each text to `parts`, and returns the splits of the texts among them.
Buffer split_texts(const TextArray& texts, std::string_view separator, TextBuffers& parts);

// Cuts each text at its first or last separator, and returns a byte for each that says whether it
// has one. A text without is a key with an empty value.
Buffer halve_texts(const TextArray& texts, std::string_view separator, bool at_last,
                   TextBuffers& keys, TextBuffers& values);

// For key `i`, the last equal one of `held` in the map `maps[i]`, or -1. `splits` part the maps.
Buffer find_keys(const TextArray& keys, const int64_t* maps, const TextArray& held,
                 const int64_t* splits);

}  // namespace feedline
