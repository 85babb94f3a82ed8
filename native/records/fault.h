// Why a record was left out.
#pragma once

#include <cstdint>
#include <string>

namespace feedline {

struct Fault {
  enum Cause { kMalformed, kWrongKind, kNotOneValue, kUnknownFeature, kUnknownList };
  Cause cause;
  int64_t found = 0;  // The kind, or the number of values.
  int column = -1;
  std::string key = "";
  int64_t record = 0;
};

}  // namespace feedline
