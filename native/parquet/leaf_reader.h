// Decodes the levels and values of a column chunk, some rows at a time.
#pragma once

#include "core/column.h"
#include "parquet/page_queue.h"
#include "parquet/runs.h"

namespace feedline {

// What some rows have in one leaf. An entry is a value, a null or an empty list.
struct LeafRows {
  int64_t entries = 0, present = 0;
  Buffer repetitions;
  Buffer definitions;  // Empty if every entry is a value.
  // For each that is present: its value, its place in `words`, or else where it starts in `bytes`.
  Buffer values;
  std::optional<Column> words;
  Buffer stops, bytes;
  bool is_for_later = false;
};

// It holds the chunk's dictionary and one page. Whatever it doesn't expect throws `Malformed`.
class LeafReader {
 public:
  LeafReader(PageQueue& pages, const Leaf& leaf, int64_t entries)
      : pages_(pages), leaf_(leaf), entries_left_(entries) {}

  // Passes over the chunk's first rows, with as little reading and decoding as the file allows.
  void seek(int64_t row, int64_t all_rows);
  // Passes over rows, but meets any damage in them.
  void discard(int64_t rows);
  // Memory is set aside for `likely_entries`. `is_for_later` lets them be written past the caches.
  LeafRows read(int64_t rows, int64_t likely_entries = 0, bool is_for_later = false);
  // Makes sure that nothing is left after the last row.
  void expect_end();

 private:
  bool open_next_page();
  void open_page(Page page);
  void open_values(Bytes encoded, int64_t encoding);
  void open_dictionary(Page page);
  void land(const PageReader::Jump& jump);

  // Counts the page's entries that belong to up to so many more rows, which it takes off `rows`.
  int64_t entries_of(int64_t& rows) const;
  void read_entries(int64_t count, LeafRows& out);
  int64_t read_definitions(int64_t count, LeafRows& out);
  void read_values(int64_t count, LeafRows& out);
  void read_indexed(int64_t count, LeafRows& out);
  void read_texts(int64_t count, LeafRows& out);

  PageQueue& pages_;
  const Leaf& leaf_;
  int64_t entries_left_;
  bool has_jumped_ = false;  // Then that count is too high.
  std::optional<Column> dictionary_;

  Slice page_;
  Buffer repetitions_;
  Buffer decoded_;  // The page's values, if they were in a rarer encoding.
  int64_t page_entries_ = 0, entry_ = 0;
  Runs definitions_;
  std::optional<Runs> runs_;  // Indices, or booleans. Without them the values are plain.
  Bytes plain_{};
};

}  // namespace feedline
