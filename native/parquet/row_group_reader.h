// Reads some columns of a row group piece by piece, on any number of threads.
#pragma once

#include <deque>
#include <mutex>

#include "core/taking.h"
#include "parquet/nesting.h"

namespace feedline {

// The columns to decode, from files that have one schema.
struct ParquetColumns {
  // `leaves` numbers the file's leaf for each leaf of the types.
  ParquetColumns(std::vector<ArrowType> types, std::vector<size_t> leaves);
  ParquetColumns(const ParquetColumns&) = delete;

  // Whether these types are what those leaves hold, in a way that is decoded here.
  bool fit(const ParquetFooter& footer) const;
  // The same for the chunks of one row group.
  bool fit(const ParquetFooter& footer, size_t group, int64_t file_size) const;

  const std::vector<ArrowType> types;
  const std::vector<size_t> leaves;
  std::vector<LeafPath> paths;
  std::vector<size_t> leaf_counts;  // Of each column.
};

// A leaf is read in order, but the leaves apart from each other. So threads that are given
// consecutive pieces share the work: whoever comes to a leaf first decodes it for the others too.
class RowGroupReader {
 public:
  // `cuts` has the row that starts each piece, and the one after the last. With `meets_damage`,
  // the rows before the first are decoded too. The columns must fit.
  RowGroupReader(Shared<ParquetFooter> footer, size_t group, Shared<ParquetColumns> columns,
                 std::shared_ptr<ByteSource> source, std::vector<int64_t> cuts, bool meets_damage);

  // Gives the number of the next piece, which from now on may be decoded along with earlier ones.
  // For one thread. With `kept`, the piece gives only those of its rows.
  size_t foresee(std::optional<std::vector<int64_t>> kept = {});
  // Once for each of those. After `Malformed`, the later pieces throw it too.
  std::shared_ptr<ArrowBatch> decode(size_t piece);
  // Decodes those of a piece's leaves that no other thread has come to. Faults wait for `decode`.
  void assist(size_t piece) noexcept;

 private:
  struct Cursor {
    Cursor(PageReader given, std::atomic<int64_t>& room, const Leaf& leaf, int64_t entries)
        : pages(std::move(given), room), reader(std::in_place, pages, leaf, entries) {}

    PageQueue pages;
    std::mutex mutex;
    std::optional<LeafReader> reader;
    std::atomic<size_t> next_piece{0};
    std::exception_ptr failure;
  };

  struct Decoded {
    std::vector<Column> leaves;
    std::optional<std::vector<int64_t>> kept;
    std::vector<RowRun> kept_runs;
  };

  void check_earlier_nesting();
  size_t last_along_with(size_t piece) const;
  void decode_leaf(size_t leaf, size_t piece, size_t last);
  bool decode_unless_busy(size_t leaf, size_t piece, size_t last);
  void advance(size_t leaf);

  const Shared<ParquetFooter> footer_;
  const RowGroup& group_;
  const Shared<ParquetColumns> columns_;
  const std::shared_ptr<ByteSource> source_;
  const std::vector<int64_t> cuts_;
  const bool meets_damage_;
  std::once_flag checked_;
  std::exception_ptr earlier_failure_;
  std::deque<Cursor> cursors_;
  std::vector<Decoded> decoded_;  // Of each piece.
  std::atomic<size_t> foreseen_{0};
  std::atomic<int64_t> room_ahead_;
};

}  // namespace feedline
