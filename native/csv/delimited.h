// Delimited text: where its rows start, and their fields as columns.
#pragma once

#include <string>
#include <vector>

#include "core/column.h"
#include "records/records.h"

namespace feedline {

struct Dialect {
  std::string delimiter;
  bool quotes;       // Whether a field that starts with " runs to the matching one.
  bool trims;        // Whether spaces around a field are no part of it.
  bool keeps_empty;  // Whether a line of nothing but delimiters is a row.
  uint8_t escape;    // In a quoted field, it makes a following " or itself ordinary. So does ".
};

// Where up to `most` rows that begin before `byte_limit` start, then where the last one ends.
// Empty lines belong to the row before them. `final` says that the text ends with `data`.
Buffer scan_rows(Bytes data, const Dialect& dialect, size_t most, size_t byte_limit, bool final);

// The number of line feeds, or of carriage returns if there are none.
size_t count_breaks(Bytes text);

// A plain integer has no leading zero, so that the ids 007 and 7 never become one.
enum class FieldKind { kSkipped, kText, kTrimmedText, kInteger, kPlainInteger };

// What is wanted of each row.
struct WantedField {
  size_t place;
  FieldKind kind;
  Storage storage;       // An integer that it can't hold is a misfit.
  bool is_utf8 = false;  // If so, other bytes are one.
};

struct SplitRows {
  Buffer counts;                // Each row's number of fields, or -1 if a quote is amiss.
  std::vector<Column> columns;  // With nulls for the misfits.
  std::vector<std::pair<size_t, int64_t>> misfits;  // The column and the row of each.
};

// Rows should have `width` fields. `text_nulls` are the spellings of null in `kText` fields, and
// `other_nulls` in the rest.
SplitRows split_rows(const Records& rows, const Dialect& dialect, size_t width,
                     const std::vector<WantedField>& wanted,
                     const std::vector<std::string>& text_nulls,
                     const std::vector<std::string>& other_nulls);

}  // namespace feedline
