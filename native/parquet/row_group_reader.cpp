#include "parquet/row_group_reader.h"

#include <algorithm>

#include "parquet/codecs.h"

namespace feedline {
namespace {

constexpr int64_t kInflatedAhead = 16 << 20;
// In wide files pieces have few rows, for which a leaf's dictionary is hardly worth fetching.
constexpr int64_t kRowsAtOnce = 32768;
constexpr int64_t kCheckedAtOnce = 1024;

}  // namespace

ParquetColumns::ParquetColumns(std::vector<ArrowType> given_types, std::vector<size_t> given_leaves)
    : types(std::move(given_types)), leaves(std::move(given_leaves)) {
  for (const ArrowType& type : types) {
    const std::vector<LeafPath> own = paths_in(type);
    paths.insert(paths.end(), own.begin(), own.end());
    leaf_counts.push_back(own.size());
  }
}

bool ParquetColumns::fit(const ParquetFooter& footer) const {
  const auto leaf_fits = [&](size_t leaf, const LeafPath& path) {
    return leaf < footer.leaves.size() && fits(path, footer.leaves[leaf]);
  };
  return std::equal(leaves.begin(), leaves.end(), paths.begin(), paths.end(), leaf_fits);
}

bool ParquetColumns::fit(const ParquetFooter& footer, size_t number, int64_t file_size) const {
  const RowGroup& group = footer.groups.at(number);
  const auto chunk_fits = [&](size_t at) {
    const Chunk& chunk = group.chunks[at];
    const Leaf& leaf = footer.leaves[at];
    const int64_t stop = std::max(chunk.start + chunk.stored, chunk.index_start + chunk.index_size);
    return chunk.physical == leaf.physical && has_codec(chunk.codec) && stop <= file_size &&
           !chunk.is_encrypted && !chunk.is_elsewhere &&
           (leaf.most_repetition || chunk.entries == group.rows);
  };
  return fit(footer) && group.chunks.size() == footer.leaves.size() &&
         std::all_of(leaves.begin(), leaves.end(), chunk_fits);
}

RowGroupReader::RowGroupReader(Shared<ParquetFooter> footer, size_t group,
                               Shared<ParquetColumns> columns, std::shared_ptr<ByteSource> source,
                               std::vector<int64_t> cuts, bool meets_damage)
    : footer_(std::move(footer)),
      group_(footer_->groups.at(group)),
      columns_(std::move(columns)),
      source_(std::move(source)),
      cuts_(std::move(cuts)),
      meets_damage_(meets_damage),
      room_ahead_(kInflatedAhead) {
  if (cuts_.empty() || cuts_.front() < 0 || cuts_.back() > group_.rows ||
      !std::is_sorted(cuts_.begin(), cuts_.end())) {
    throw std::invalid_argument("the pieces lie outside the row group");
  }
  decoded_.resize(cuts_.size() - 1);
  double inflated = 0;
  for (size_t leaf : columns_->leaves) {
    const Chunk& chunk = group_.chunks.at(leaf);
    cursors_.emplace_back(PageReader(*source_, chunk), room_ahead_, footer_->leaves.at(leaf),
                          chunk.entries);
    inflated += chunk.inflated;
  }
  // Pages that are read ahead may lie beyond the last piece, and are then read in vain.
  if (cuts_.back() < group_.rows) {
    const double wanted = inflated * (cuts_.back() - cuts_.front()) / group_.rows;
    room_ahead_ = std::min<double>(kInflatedAhead, wanted / 2);
  }
}

size_t RowGroupReader::foresee(std::optional<std::vector<int64_t>> kept) {
  Decoded& decoded = decoded_.at(foreseen_);
  const int64_t size = cuts_[foreseen_ + 1] - cuts_[foreseen_];
  const auto is_row = [=](int64_t row) { return 0 <= row && row < size; };
  if (kept && !std::all_of(kept->begin(), kept->end(), is_row)) {
    throw std::invalid_argument("the kept rows lie outside the piece");
  }
  decoded.leaves.resize(cursors_.size());
  if ((decoded.kept = std::move(kept))) decoded.kept_runs = runs_in(*decoded.kept);
  return foreseen_++;
}

// Some damage shows only once levels are put together, and must be met wherever reading starts.
void RowGroupReader::check_earlier_nesting() try {
  size_t first = 0;
  for (size_t column = 0; column < columns_->types.size(); ++column) {
    const ArrowType& type = columns_->types[column];
    const size_t stop = first + columns_->leaf_counts[column];
    for (int64_t row = 0; !type.children.empty() && row < cuts_[0]; row += kCheckedAtOnce) {
      const int64_t size = std::min(kCheckedAtOnce, cuts_[0] - row);
      std::vector<Column> leaves;
      for (size_t leaf = first; leaf < stop; ++leaf) {
        leaves.push_back(nested(columns_->paths[leaf], footer_->leaves[columns_->leaves[leaf]],
                                size, cursors_[leaf].reader->read(size)));
      }
      merged(type, std::move(leaves));
    }
    first = stop;
  }
} catch (...) {
  earlier_failure_ = std::current_exception();
}

void RowGroupReader::advance(size_t leaf) {
  Cursor& cursor = cursors_[leaf];
  const size_t piece = cursor.next_piece, number = columns_->leaves[leaf];
  const int64_t entries = group_.chunks[number].entries, size = cuts_[piece + 1] - cuts_[piece];
  if (!piece && cuts_[0]) {
    const bool is_flat = columns_->paths[leaf].size() == 1;
    if (!meets_damage_) cursor.reader->seek(cuts_[0], group_.rows);
    if (meets_damage_ && is_flat) cursor.reader->discard(cuts_[0]);
  }
  const double likely = entries == group_.rows ? size : 1.1 * entries * size / (group_.rows + 1);
  auto& [leaves, kept, kept_runs] = decoded_[piece];
  LeafRows rows = cursor.reader->read(size, std::min(likely, 1e6), !kept);
  if (cuts_[piece + 1] == group_.rows) cursor.reader->expect_end();
  if (piece + 1 == decoded_.size()) cursor.reader.reset(), cursor.pages.close();
  leaves[leaf] = nested(columns_->paths[leaf], footer_->leaves[number], size, std::move(rows));
  if (kept) leaves[leaf] = take_runs(leaves[leaf], *kept, kept_runs);
  ++cursor.next_piece;
}

size_t RowGroupReader::last_along_with(size_t piece) const {
  size_t last = piece;
  while (last + 1 < foreseen_ && cuts_[last + 2] - cuts_[piece] <= kRowsAtOnce) ++last;
  return last;
}

// With the leaf's lock held.
void RowGroupReader::decode_leaf(size_t leaf, size_t piece, size_t last) {
  Cursor& cursor = cursors_[leaf];
  if (cursor.next_piece > piece) return;
  try {
    const bool takes_all = !cursor.next_piece && cuts_[last + 1] - cuts_[0] == group_.rows;
    if (takes_all && !cursor.failure) cursor.pages.reader().read_if_small();
    while (cursor.next_piece <= last && !cursor.failure) advance(leaf);
  } catch (...) {
    cursor.failure = std::current_exception();
    cursor.reader.reset(), cursor.pages.close();
  }
  if (cursor.next_piece <= piece) std::rethrow_exception(cursor.failure);
}

// False if another thread is at the leaf, which may yet be lacking.
bool RowGroupReader::decode_unless_busy(size_t leaf, size_t piece, size_t last) {
  if (cursors_[leaf].next_piece > piece) return true;
  const std::unique_lock lock(cursors_[leaf].mutex, std::try_to_lock);
  if (lock) decode_leaf(leaf, piece, last);
  return bool(lock);
}

void RowGroupReader::assist(size_t piece) noexcept try {
  if (meets_damage_) return;
  const size_t last = last_along_with(piece);
  for (size_t leaf = cursors_.size(); leaf--;) decode_unless_busy(leaf, piece, last);
} catch (...) {
}

std::shared_ptr<ArrowBatch> RowGroupReader::decode(size_t piece) {
  if (piece >= foreseen_ || decoded_[piece].leaves.size() != cursors_.size()) {
    throw std::invalid_argument("a piece is asked for out of turn");
  }
  if (meets_damage_) std::call_once(checked_, [this] { check_earlier_nesting(); });
  if (earlier_failure_) std::rethrow_exception(earlier_failure_);
  const size_t last = last_along_with(piece);
  std::vector<size_t> busy;
  for (size_t leaf = 0; leaf < cursors_.size(); ++leaf) {
    if (!decode_unless_busy(leaf, piece, last)) busy.push_back(leaf);
  }
  for (size_t leaf : busy) {
    Cursor& cursor = cursors_[leaf];
    std::unique_lock lock(cursor.mutex, std::defer_lock);
    while (cursor.next_piece <= piece && !lock.try_lock() && cursor.pages.work_ahead()) {
    }
    if (cursor.next_piece > piece) continue;
    if (!lock) lock.lock();
    decode_leaf(leaf, piece, last);
  }

  auto [leaves, kept, _] = std::exchange(decoded_[piece], {});
  const int64_t size = kept ? kept->size() : cuts_[piece + 1] - cuts_[piece];
  std::vector<Column> columns;
  columns.reserve(columns_->types.size());
  auto next = std::make_move_iterator(leaves.begin());
  for (size_t count : columns_->leaf_counts) {
    const auto first = std::exchange(next, next + count);
    columns.push_back(count == 1 ? *first : merged(columns_->types[columns.size()], {first, next}));
  }
  const auto batch = std::make_shared<ArrowBatch>(
      size, Shared<std::vector<ArrowType>>(columns_, &columns_->types), std::move(columns));
  batch->nulls_are_zeros = true;
  return batch;
}

}  // namespace feedline
