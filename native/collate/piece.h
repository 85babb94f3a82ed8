// Columns in the one form that batches are gathered from: list levels over fixed-width items.
#pragma once

#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "core/arrow_abi.h"
#include "core/buffer.h"

namespace feedline {

// The splits of one list level, from 0. Without splits, every list holds one element.
struct Level {
  const int64_t* splits = nullptr;
  int64_t operator[](int64_t index) const { return splits ? splits[index] : index; }
};

struct Input {
  std::vector<Level> levels;
  const uint8_t* items = nullptr;
  size_t width = 0;
};

// The inputs of a run of rows, each in its slot.
struct Piece {
  int64_t rows = 0;
  std::vector<Input> inputs;
  std::vector<Buffer> owned;
};

// A number type, as NumPy spells it: the kind 'i', 'u' or 'f', and a size in bytes.
using NumberType = std::pair<char, size_t>;

// How to make an input straight from a column of numbers, or of lists of numbers.
struct Shortcut {
  size_t slot;
  int64_t column;
  std::vector<bool> large_lists;  // For each list level, whether its offsets have 64 bits.
  NumberType stored;
  NumberType wanted;
  std::optional<int64_t> count;     // If given, a row is one item of so many values, not a list.
  std::optional<std::string> fill;  // The item that stands for a null row.
};

// Returns false for anything out of the ordinary, which the caller then reads or reports itself.
bool take_shortcut(const Shortcut& shortcut, const ArrowArray& batch, Piece& piece);

template <size_t N>
using Constant = std::integral_constant<size_t, N>;

// Calls `body` with a width that is a constant where it can be, so that copies become moves.
template <class Body>
void with_width(size_t width, Body body) {
  if (width == 8) return body(Constant<8>{});
  if (width == 4) return body(Constant<4>{});
  body(width);
}

}  // namespace feedline
