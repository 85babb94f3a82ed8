// The rarer encodings of values, which are turned into the plain one a page at a time.
#pragma once

#include "parquet/footer.h"

namespace feedline {

enum Encoding {
  kPlain = 0,
  kPlainDictionary = 2,
  kRuns = 3,
  kDeltas = 5,
  kDeltaLengths = 6,
  kDeltaTexts = 7,
  kRunsDictionary = 8,
  kSplitBytes = 9,
};

// A small page can stand for a vast one. Beyond this, Arrow's reader takes it bit by bit.
constexpr int64_t kMostExpandedBytes = 1 << 28;

// Of a plain value. 0 for text, and 1 for a boolean once it has been unpacked.
inline size_t width_of(int64_t physical) {
  if (physical == kInt32 || physical == kFloat) return 4;
  return physical == kBoolean ? 1 : physical == kByteArray ? 0 : 8;
}

// Up to `most` values, and booleans as a byte each. Throws `Malformed`.
Buffer as_plain(Bytes encoded, int64_t encoding, int64_t physical, int64_t most);

}  // namespace feedline
