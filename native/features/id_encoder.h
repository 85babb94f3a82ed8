// Turns text and integers into int64 ids.
#pragma once

#include <memory>
#include <vector>

#include "features/encoding.h"
#include "features/word_table.h"

namespace feedline {

enum class IdRule {
  kFingerprint,  // The Fingerprint64 of the text, or of an integer's decimal text.
  kMurmur,
  kModulo,  // The integer, wrapped around.
  kRange,   // The integer, which must lie below the count.
  kWhole,   // All 64 bits of the Fingerprint64.
};

struct IdEncoder {
  // A value that is not among the `words` gets one of `count` ids from `first`, by the rule.
  std::shared_ptr<const WordTable> words;
  IdRule rule;
  int64_t first, count;
  std::optional<int64_t> out_of_range;
  bool hex;

  std::string separator;           // Of several values in one text. Empty for none.
  bool keep_empty;                 // Whether empty text is a value, rather than a missing one.
  std::optional<int64_t> missing;  // The id of a missing value. Without it, those are dropped.
  std::vector<int64_t> defaults;   // The ids of a row that has none.

  // Plain output holds each row's first id.
  Encoded encode(const Rows& rows, Shape shape) const;
};

}  // namespace feedline
