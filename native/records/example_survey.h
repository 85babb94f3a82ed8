// Finds which features some records hold, to infer a schema from.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "records/example.h"

namespace feedline {

struct SurveyedFeature {
  std::string key;
  Scope scope;
  std::array<int64_t, 4> records_by_kind{};
  int64_t records_not_scalar = 0;  // Those where it has a kind but not exactly one value.
};

// A malformed record counts as far as it can be read; decoding it is what reports it.
// In each scope it notes one key more than `most_keys`, and none after that.
std::vector<SurveyedFeature> survey_examples(const Records& records, size_t most_keys);

}  // namespace feedline
