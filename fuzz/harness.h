// What the native harnesses share. They check with `assert`, so build them without NDEBUG.
#pragma once

#include <algorithm>
#include <cassert>
#include <optional>
#include <string_view>
#include <vector>

#include "core/cpu.h"
#include "records/example.h"

namespace feedline {

void fuzz(Bytes input);

// A copy in an allocation of its exact size, so that the sanitizer sees any overrun.
struct Exact {
  explicit Exact(std::string_view text) : held(text.begin(), text.end()) {}
  Bytes bytes() const { return {held.data(), held.data() + held.size()}; }
  std::vector<uint8_t> held;
};

// The records of an input, which the bytes FE FE part.
struct Parted {
  explicit Parted(Bytes input) : data(input) {
    for (size_t start = 0; start <= input.size(); start = stops.back() + 2) {
      starts.push_back(start);
      stops.push_back(std::min(text(input).find("\xFE\xFE", start), input.size()));
    }
  }
  Records records() const { return {data, starts.data(), stops.data(), starts.size()}; }

  Bytes data;
  std::vector<int64_t> starts, stops;
};

inline Bytes bytes_of(const Buffer& buffer) {
  return {buffer.data(), buffer.data() + buffer.size()};
}

inline Records records_of(Bytes data, const Buffer& offsets) {
  return {data, offsets.data<int64_t>(), offsets.data<int64_t>() + 1, offsets.size() / 8 - 1};
}

inline Records records_of(const WrittenRecords& written) {
  return records_of(bytes_of(written.data), written.offsets);
}

template <class Work>
auto unless_malformed(Work work) -> std::optional<decltype(work())> {
  try {
    return work();
  } catch (const Malformed&) {
    return {};
  }
}

// Takes a byte from the front of the input, to choose options with.
inline uint8_t take_choice(Bytes& input) { return input.size() ? *input.begin++ : 0; }

}  // namespace feedline

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  feedline::fuzz({data, data + size});
  return 0;
}
