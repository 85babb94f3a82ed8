// CSV: rows cover the text, don't depend on where a read ends, and split safely.
#include "core/utf8.h"
#include "csv/delimited.h"
#include "harness.h"

void feedline::fuzz(Bytes input) {
  static const char* const kDelimiters[] = {",", "\t", " ", "::", ";", "\x01", ", ", "¦"};
  const uint8_t choice = take_choice(input), cut = take_choice(input);
  const Dialect dialect{kDelimiters[choice & 7], bool(choice & 8), bool(choice & 16),
                        bool(choice & 32), uint8_t(choice & 64 ? '\\' : '"')};
  const Buffer bounds = scan_rows(input, dialect, SIZE_MAX, SIZE_MAX, true);
  const Records rows = records_of(input, bounds);
  assert(size_t(bounds.data<int64_t>()[rows.size()]) == input.size());

  const Exact start(text(input).substr(0, input.size() * cut / 255));
  const Buffer early = scan_rows(start.bytes(), dialect, SIZE_MAX, SIZE_MAX, false);
  assert(text(bytes_of(bounds)).substr(0, early.size()) == text(bytes_of(early)));

  using K = FieldKind;
  const SplitRows split = split_rows(rows, dialect, 5,
                                     {{0, K::kText, Storage::kText, true},
                                      {3, K::kTrimmedText, Storage::kText},
                                      {1, K::kInteger, Storage::kInt16},
                                      {4, K::kPlainInteger, Storage::kInt64}},
                                     {"", "\\N"}, {"", "NA", "null"});
  const Column& texts = split.columns[0];
  for (int64_t row = 0; row < texts.size; ++row) {
    assert(!texts.validity()[row] || is_utf8(texts.texts()[row]));
    assert(split.columns[1].texts()[row].size() <= input.size());
  }
}
