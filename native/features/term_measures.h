// Compares two lists of terms in each row. Equal terms have equal codes.
#pragma once

#include <cstdint>
#include <string_view>

namespace feedline {

struct Terms {
  const int32_t *begin, *end;
  int64_t size() const { return end - begin; }
};

using TermMeasure = double (*)(Terms query, Terms title);

// Throws for an unknown name.
TermMeasure term_measure(std::string_view name);

}  // namespace feedline
