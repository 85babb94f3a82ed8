#include "collate/selection.h"

#include <stdexcept>

namespace feedline {

Selection::Selection(const std::vector<const Piece*>& pieces, const std::vector<size_t>& ends,
                     size_t least_rows)
    : starts_{0}, bounds_{0}, least_rows_(least_rows) {
  if (ends.empty()) throw std::invalid_argument("there must be a batch");
  for (size_t end : ends) {
    bounds_.push_back(end);
    if (rows(batches() - 1) > UINT32_MAX)
      throw std::invalid_argument("a batch has 2^32 rows or more");
  }
  for (const Piece* part : pieces) {
    const Piece* piece = &part->with_inputs();
    if (piece->rows > UINT32_MAX) throw std::invalid_argument("a piece has 2^32 rows or more");
    const bool follows = !pieces_.empty() && pieces_.back() == piece &&
                         firsts_.back() + starts_.back() - starts_.end()[-2] == part->first;
    if (!follows) {
      pieces_.push_back(piece), firsts_.push_back(part->first), starts_.push_back(starts_.back());
    }
    starts_.back() += part->rows;
  }
}

void Selection::choose_range(int64_t start, int64_t stop) {
  if (start < 0 || start > stop || stop > starts_.back()) {
    throw std::out_of_range("the range lies outside the pieces");
  }
  if (size_t(stop - start) != bounds_.back()) throw std::invalid_argument("rows are left over");
  runs_.resize(batches());
  size_t piece = 0;
  for (size_t batch = 0; batch < runs_.size(); ++batch) {
    for (const int64_t end = start + real_rows(batch); start < end;) {
      while (starts_[piece + 1] <= start) ++piece;
      const size_t count = std::min(end, starts_[piece + 1]) - start;
      runs_[batch].push_back({piece, firsts_[piece] + start - starts_[piece], count});
      start += count;
    }
  }
}

void Selection::choose_rows(const int64_t* rows, int64_t count) {
  // The piece of every 64th row leaves next to nothing to search.
  constexpr int kShift = 6;
  std::vector<uint32_t> nearby;
  uint32_t piece = 0;
  for (int64_t row = 0; row < starts_.back(); row += 1 << kShift) {
    while (starts_[piece + 1] <= row) ++piece;
    nearby.push_back(piece);
  }
  if (size_t(count) != bounds_.back()) throw std::invalid_argument("rows are left over");
  chosen_.resize(pieces_.size());
  places_.resize(count * sizeof(Place));
  for (int64_t i = 0; i < count; ++i) {
    const int64_t row = rows[i];
    if (row < 0 || row >= starts_.back()) throw std::out_of_range("a row lies outside the pieces");
    for (piece = nearby[row >> kShift]; starts_[piece + 1] <= row;) ++piece;
    places_.data<Place>()[i] = {piece,
                                static_cast<uint32_t>(firsts_[piece] + row - starts_[piece])};
    ++chosen_[piece];
  }
}

Selection Selection::of_elements(const std::vector<const Piece*>& pieces,
                                 const std::vector<Splits>& lists) const {
  std::vector<std::vector<Run>> runs(batches());
  std::vector<size_t> ends;
  size_t total = 0;
  for (size_t batch = 0; batch < batches(); ++batch) {
    each_run(batch, [&](size_t piece, int64_t row, int64_t count) {
      const int64_t first = lists[piece][row];
      const size_t elements = lists[piece][row + count] - first;
      if (elements) runs[batch].push_back({piece, first, elements});
      total += elements;
    });
    ends.push_back(total);
  }
  Selection chosen(pieces, ends, 0);
  chosen.runs_ = std::move(runs);
  return chosen;
}

std::vector<const Input*> Selection::inputs(size_t slot, size_t depth, size_t width) const {
  std::vector<const Input*> found;
  for (const Piece* piece : pieces_) {
    const Input& input = piece->inputs.at(slot);
    if (input.levels.size() != depth || (piece->rows && input.width != width)) {
      throw std::invalid_argument("a piece was prepared for other layouts");
    }
    found.push_back(&input);
  }
  return found;
}

std::vector<Shared<void>> Selection::borrowed(size_t batch,
                                              const std::vector<size_t>& slots) const {
  if (!is_range() || runs_[batch].size() != 1 || real_rows(batch) < rows(batch)) return {};
  const Run& run = runs_[batch][0];
  const Piece& piece = *pieces_[run.piece];
  std::vector<Shared<void>> found;
  found.reserve(slots.size());
  for (size_t slot : slots) {
    if (slot >= piece.offered.size() || !piece.offered[slot]) return {};
    const Input& input = piece.inputs[slot];
    found.emplace_back(*piece.offered[slot], input.items + run.row * input.width);
  }
  return found;
}

void Selection::warm(const std::vector<const Input*>& inputs) const {
  constexpr size_t kLine = 64, kCacheBytes = 4 << 20;
  if (!runs_.empty() || inputs.empty()) return;
  const size_t width = inputs[0]->width;
  if (bounds_.back() * width > kCacheBytes) return;
  for (size_t piece = 0; piece < inputs.size(); ++piece) {
    const Input& input = *inputs[piece];
    const size_t bytes = pieces_[piece]->rows * width;
    if (bytes > kCacheBytes || bytes > chosen_[piece] * kLine) continue;
    for (size_t at = 0; at < bytes; at += kLine) {
      // A real load: mere prefetches are dropped at this rate, and gain nothing.
      static_cast<const volatile uint8_t*>(input.items)[at];
    }
  }
}

}  // namespace feedline
