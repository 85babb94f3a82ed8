// Decodes Examples and SequenceExamples straight into Arrow buffers.
#pragma once

#include <string>
#include <vector>

#include "records/feature_column.h"
#include "records/key_table.h"

namespace feedline {

struct WantedFeature {
  std::string key;
  Kind kind;
  Depth depth;  // `kSteps` asks for a feature list, the others for a context feature.
};

// Why a record was left out.
struct Fault {
  enum Cause { kMalformed, kWrongKind, kNotOneValue, kUnknownFeature, kUnknownList };
  Cause cause;
  int64_t found = 0;  // The kind, or the number of values.
  int column = KeyTable::kAbsent;
  std::string key = "";
  int64_t record = 0;
};

class ExampleDecoder {
 public:
  // With `all_features` or `all_lists`, one that isn't wanted is a fault, as it would be lost.
  ExampleDecoder(std::vector<WantedFeature> wanted, bool all_features, bool all_lists);

  // Fills `batch` with a row for each sound record. Safe to call from several threads.
  // A `trial` of a guessed schema ends at its first fault, which a key with no value is too.
  std::vector<Fault> decode(const Records& records, ArrowArray* batch, bool trial = false) const;

 private:
  template <bool kPext>
  class Run;

  std::vector<WantedFeature> wanted_;
  KeyTable features_, lists_;
  bool all_features_, all_lists_, reads_lists_;
};

}  // namespace feedline
