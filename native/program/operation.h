// An operation: a function from columns to a column, known by its name.
#pragma once

#include <functional>
#include <string>
#include <variant>

#include "core/arrow_type.h"
#include "core/taking.h"
#include "core/word_index.h"

namespace feedline {

// What is fixed when a program is compiled.
using Setting = std::variant<std::monostate, int64_t, double, std::string, Column,
                             Shared<ArrowType>, Shared<WordIndex>>;

// A row that can't be computed. It counts in the operation's inputs.
struct BadRow {
  int64_t row;
  std::string reason;
};

constexpr char kOverflow[] = "integer overflow. To compute in floats, use float() on an operand";

using Columns = std::vector<std::reference_wrapper<const Column>>;

struct Call {
  const Columns& inputs;
  const std::vector<Setting>& settings;
  int64_t size;                  // The rows of the inputs, and of the result.
  bool nulls_are_zeros = false;  // Whether the first input is known to hold 0 under its nulls.

  const Column& operator[](size_t input) const { return inputs.at(input); }
  const Column& lists(size_t input) const { return (*this)[input].expect(Storage::kList); }
  const Column& texts(size_t input) const { return (*this)[input].expect(Storage::kText); }
  const Column& flags(size_t input) const { return (*this)[input].expect(Storage::kBool); }

  template <class T>
  const T& setting(size_t index) const {
    return std::get<T>(settings.at(index));
  }
  // Null for a setting that is None.
  template <class T>
  const T* optional(size_t index) const {
    return std::get_if<T>(&settings.at(index));
  }
  int64_t integer(size_t index) const { return setting<int64_t>(index); }
  const std::string& text(size_t index) const { return setting<std::string>(index); }

  // Valid where all inputs are, of which any may be a single row.
  Shared<uint8_t> all_valid() const;
};

// What an operation's inputs are like. Except with `kWhole` it must treat each row by itself, so
// that it can work on a dictionary in place of the rows.
enum class Inputs {
  kEqual,     // All have `size` rows, and none is picked.
  kOneOrAll,  // Any may have one row, which stands for all.
  kIndirect,  // Any may also be picked.
  kWhole,     // They come as they are, in any sizes.
};

struct Operation {
  const char* name;
  Column (*run)(const Call&);
  Inputs inputs = Inputs::kEqual;
};

// Each file of operations defines one of these at namespace scope.
struct Operations {
  Operations(std::initializer_list<Operation> operations);
  // Throws for an unknown name.
  static const Operation& named(std::string_view name);
  static std::vector<std::string> names();
};

// A value as Python would show it, for a message.
std::string shown(const Column& column, int64_t row);

// A message with each of `{0}`, `{1}` and so on replaced.
std::string worded(std::string_view message, const std::vector<std::string>& values);

// `function(row)` for each row, null or not, as numbers of the type `To`.
template <class To, class Function>
Column each_row(int64_t size, Shared<uint8_t> valid, Function function) {
  auto results = allocate<To>(size);
  To* __restrict out = results.get();
  for (int64_t row = 0; row < size; ++row) out[row] = function(row);
  Column column = numbers_column(size, std::move(results));
  column.set_validity(std::move(valid));
  return column;
}

// `function(row)` for each row, as a byte of 0 or 1.
template <class Function>
Shared<uint8_t> each_flag(int64_t size, Function function) {
  return std::static_pointer_cast<const uint8_t>(each_row<uint8_t>(size, {}, function).data);
}

// The first row that is valid and `is_bad`, or -1.
template <class IsBad>
int64_t first_bad(int64_t size, Validity valid, IsBad is_bad) {
  for (int64_t row = 0; row < size; ++row) {
    if (is_bad(row) && valid[row]) return row;
  }
  return -1;
}

}  // namespace feedline
