// Which rows of which pieces go into each batch.
#pragma once

#include <algorithm>
#include <vector>

#include "collate/piece.h"

namespace feedline {

class Selection {
 public:
  // Rows are numbered through all the pieces. `ends` counts the chosen rows up to the end of each
  // batch. A batch with fewer than `least_rows` is filled up.
  Selection(const std::vector<const Piece*>& pieces, const std::vector<size_t>& ends,
            size_t least_rows);

  // Either must choose as many rows as the batches have.
  void choose_range(int64_t start, int64_t stop);
  void choose_rows(const int64_t* rows, int64_t count);

  // The elements of the chosen rows' lists, which are the rows of other pieces.
  Selection of_elements(const std::vector<const Piece*>& pieces,
                        const std::vector<Splits>& lists) const;

  const std::vector<const Piece*>& pieces() const { return pieces_; }
  bool is_range() const { return !runs_.empty(); }
  size_t batches() const { return bounds_.size() - 1; }
  size_t real_rows(size_t batch) const { return bounds_[batch + 1] - bounds_[batch]; }
  size_t rows(size_t batch) const { return std::max(real_rows(batch), least_rows_); }

  // Each piece's input in `slot`. Throws unless it has this depth and width.
  std::vector<const Input*> inputs(size_t slot, size_t depth, size_t width) const;

  // Calls `visit(piece, first row, count)` for each run of a batch's rows, in order.
  template <class Visit>
  void each_run(size_t batch, Visit visit) const {
    if (runs_.empty()) {
      const Place* place = places_.data<Place>() + bounds_[batch];
      for (const Place* end = place + real_rows(batch); place != end; ++place) {
        visit(place->piece, int64_t{place->row}, Fixed<1>{});
      }
    } else {
      for (const Run& run : runs_[batch]) visit(run.piece, run.row, run.count);
    }
  }

  // The items of a full batch in those slots, if its rows lie together in a piece that offers them.
  std::vector<Shared<void>> borrowed(size_t batch, const std::vector<size_t>& slots) const;

  // Reads through inputs without levels if scattered rows will touch most of their cache lines:
  // memory is several times faster in order.
  void warm(const std::vector<const Input*>& inputs) const;

 private:
  struct Place {
    uint32_t piece, row;
  };
  struct Run {
    size_t piece;
    int64_t row;
    size_t count;
  };

  std::vector<const Piece*> pieces_;
  std::vector<int64_t> starts_, firsts_;  // Of each piece's rows: among all, and in its inputs.
  std::vector<size_t> bounds_;
  size_t least_rows_;
  std::vector<size_t> chosen_;          // How many scattered rows each piece gives.
  Buffer places_;                       // Of scattered rows.
  std::vector<std::vector<Run>> runs_;  // Of a range or of elements, by batch.
};

}  // namespace feedline
