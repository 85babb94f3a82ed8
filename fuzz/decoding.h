// Decodes records under a schema with each kind and depth, and spells out the result.
#pragma once

#include <string>

#include "harness.h"
#include "records/example_decoder.h"

namespace feedline {

// Keys are a kind and a depth, such as "i1" for lists of integers. seeds.py uses the same.
inline std::vector<WantedFeature> wanted_features(std::vector<Depth> depths, bool with_null) {
  std::vector<WantedFeature> wanted;
  for (Depth depth : depths) {
    for (int kind = !with_null; kind < 4; ++kind) {
      std::string key{"nbfi"[kind], char('0' + int(depth))};
      wanted.push_back({key, Kind(kind), depth});
    }
  }
  wanted.push_back({"a key of more than sixteen bytes", Kind::kInt64, Depth::kList});
  return wanted;
}

class Exported {
 public:
  Exported(const ExampleDecoder& decoder, const Records& records) {
    Decoded decoded = decoder.decode(records);
    decoded.batch->share(&batch);
    faults = std::move(decoded.faults);
    assert(batch.length + faults.size() == records.size());
  }
  Exported(const Exported&) = delete;
  ~Exported() { batch.release(&batch); }

  // Reads every byte that Arrow would.
  std::vector<std::string> rows(const std::vector<WantedFeature>& wanted) const {
    std::vector<std::string> rows(batch.length);
    for (size_t row = 0; row < rows.size(); ++row) {
      for (size_t c = 0; c < wanted.size(); ++c) {
        spell(*batch.children[c], wanted[c].kind, row, rows[row]);
      }
    }
    return rows;
  }

  ArrowArray batch;
  std::vector<Fault> faults;

 private:
  static void spell(const ArrowArray& array, Kind kind, int64_t i, std::string& out) {
    assert(0 <= i && i < array.length);
    const auto* valid = static_cast<const uint8_t*>(array.buffers[0]);
    if (!array.n_buffers || (valid && !(valid[i / 8] >> i % 8 & 1))) return void(out += '-');
    const auto* offsets = static_cast<const int64_t*>(array.buffers[1]);
    out += '[';
    if (array.n_children) {
      assert(offsets[i] <= offsets[i + 1]);
      for (int64_t at = offsets[i]; at < offsets[i + 1]; ++at) {
        spell(*array.children[0], kind, at, out);
      }
    } else if (kind == Kind::kBytes) {
      const char* bytes = static_cast<const char*>(array.buffers[2]);
      out.append(bytes + offsets[i], offsets[i + 1] - offsets[i]);
    } else {
      const size_t width = kind == Kind::kFloat ? 4 : 8;
      out.append(static_cast<const char*>(array.buffers[1]) + i * width, width);
    }
    out += ']';
  }
};

}  // namespace feedline
