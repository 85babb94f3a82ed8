#include "core/arrow_type.h"

#include <cstdlib>

namespace feedline {

ArrowType::ArrowType(const ArrowSchema& schema) {
  const std::string_view format = schema.format;
  auto starts = [&](std::string_view prefix) { return format.substr(0, prefix.size()) == prefix; };
  auto is = [&](Storage found, int64_t bytes) { storage = found, width = bytes; };
  constexpr std::string_view kNumbers = "bcsilCSILfg";
  constexpr int kWidths[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8};

  if (const size_t at = kNumbers.find(format); format.size() == 1 && at != kNumbers.npos) {
    is(Storage(at), kWidths[at]);
  } else if (format == "n") {
    is(Storage::kInt64, 8), is_null = true;
  } else if (format == "tdD" || format == "tts" || format == "ttm") {
    is(Storage::kInt32, 4);
  } else if (starts("ti")) {
    is(Storage::kFixed, format == "tiM" ? 4 : format == "tiD" ? 8 : 16);
  } else if (starts("t")) {
    is(Storage::kInt64, 8);
  } else if (format == "e") {
    is(Storage::kFixed, 2);
  } else if (starts("d:")) {
    const bool has_bits = format.find(',') != format.rfind(',');
    is(Storage::kFixed, has_bits ? std::atoi(schema.format + format.rfind(',') + 1) / 8 : 16);
  } else if (format == "u" || format == "z" || format == "U" || format == "Z") {
    is(Storage::kText, format[0] >= 'a' ? 4 : 8);
  } else if (format == "+l" || format == "+m" || format == "+L") {
    is(Storage::kList, format == "+L" ? 8 : 4);
  } else if (starts("w:") || starts("+w:")) {
    is(starts("+") ? Storage::kList : Storage::kText, 0);
    length = std::atoll(schema.format + format.find(':') + 1);
  } else if (format == "+s") {
    is(Storage::kStruct, 0);
  } else {
    throw std::invalid_argument("no program takes the Arrow format " + std::string(format));
  }
  for (int64_t i = 0; i < schema.n_children; ++i) children.emplace_back(*schema.children[i]);
  is_nullable = schema.flags & kArrowNullable;
  if ((is_dictionary = schema.dictionary)) children.emplace_back(*schema.dictionary);
}

}  // namespace feedline
