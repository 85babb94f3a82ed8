// Operations that choose among the rows of columns of any type.
#include "program/operation.h"

namespace feedline {
namespace {

// 1 where a condition is true, and 0 where it is false or null.
Shared<uint8_t> truths(const Column& condition) {
  return both_valid(std::static_pointer_cast<const uint8_t>(condition.expect(Storage::kBool).data),
                    condition.valid, condition.size);
}

Shared<int64_t> picks_of(const Column& column) {
  return std::static_pointer_cast<const int64_t>(column.expect(Storage::kInt64).data);
}

// `chosen` where the flag is 1, else `other`. Either may be a single row.
Column merged(const uint8_t* flags, int64_t size, const Column& chosen, const Column& other) {
  const int64_t step = chosen.size == size, other_step = other.size == size;
  if (chosen.storage > Storage::kFixed) {
    std::vector<int64_t> picks(size);
    for (int64_t i = 0; i < size; ++i)
      picks[i] = flags[i] ? i * step : chosen.size + i * other_step;
    return take(concatenated(chosen, other), picks.data(), size);
  }
  if (other.expect(chosen.storage).width != chosen.width)
    throw std::invalid_argument("the columns differ in width");
  auto merge = [=](const uint8_t* first, const uint8_t* second, size_t item_width) {
    auto items = allocate<uint8_t>(size * item_width);
    with_width(item_width, [=, out = items.get()](auto width) {
      for (int64_t i = 0; i < size; ++i) {
        // Chosen by index, because a branch on the flags is mispredicted too often.
        const uint8_t* choices[] = {second + i * other_step * width, first + i * step * width};
        std::memcpy(out + i * width, choices[flags[i]], width);
      }
    });
    return items;
  };
  Column result{chosen.storage, size, chosen.width, {}, {}, {}, {}, {}};
  result.data = merge(chosen.values<uint8_t>(), other.values<uint8_t>(), chosen.width);
  if (chosen.valid || other.valid) {
    const std::vector<uint8_t> ones(std::max<int64_t>(size, 1), 1);
    auto flags_of = [&](const Column& one) { return one.valid ? one.valid.get() : ones.data(); };
    result.set_validity(merge(flags_of(chosen), flags_of(other), 1));
  }
  return result;
}

template <class Word>
Shared<void> filled(const Column& column, const Column& fill, bool nulls_are_zeros) {
  const Word *given = column.values<Word>(), other = *fill.values<Word>();
  const uint8_t* valid = column.valid.get();
  if (nulls_are_zeros && !other) return column.data;
  // Most other decoders leave zeros under nulls too, without promising it.
  Word differing = other;
  for (int64_t i = 0; !other && i < column.size; ++i) differing |= given[i] & (Word{valid[i]} - 1);
  if (!differing) return column.data;
  return each_row<Word>(column.size, {},
                        [=](int64_t i) {
                          const Word mask = -Word{valid[i]};
                          return (given[i] & mask) | (other & ~mask);
                        })
      .data;
}

// (column; values): each null takes the next of the values in turn, by its position.
Column fill_nulls(const Call& call) {
  const Column &column = call[0], &fill = call.setting<Column>(0).expect(column.storage);
  if (!column.valid) return column;
  if (fill.size == 1 && column.storage < Storage::kFixed && column.width >= 4 && !fill.valid) {
    const Shared<void> data =
        (column.width == 4 ? filled<uint32_t> : filled<uint64_t>)(column, fill,
                                                                  call.nulls_are_zeros);
    return {column.storage, call.size, column.width, {}, data, {}, {}, {}};
  }
  std::vector<int64_t> picks(call.size);
  for (int64_t i = 0; i < call.size; ++i) picks[i] = fill.size ? i % fill.size : -1;
  return merged(column.valid.get(), call.size, column, take(fill, picks.data(), call.size));
}

// The same for several values. A null's turn depends on its row, so a dictionary won't do.
Column fill_in_turn(const Call& call) {
  const Column column = unpicked(call[0]);
  return fill_nulls({{column}, call.settings, column.size});
}

Column if_else(const Call& call) {
  const Column condition = repeated(call.flags(0), call.size);
  return blanked(merged(condition.values<uint8_t>(), call.size, call[1], call[2]), condition.valid);
}

Column coalesce(const Call& call) {
  const Column first = repeated(call[0], call.size);
  return first.valid ? merged(first.valid.get(), call.size, first, call[1]) : first;
}

// (column, condition): null where the condition is true.
Column blank(const Call& call) {
  const Shared<uint8_t> flags = truths(call[1]);
  return blanked(call[0], each_flag(call.size, [&](int64_t i) { return !flags.get()[i]; }));
}

// (condition, rows): the positions at which it is true. `rows` has the size that it stands for.
Column where(const Call& call) {
  const int64_t size = call[1].size;
  const Shared<uint8_t> flags = truths(repeated(call[0], size));
  auto positions = allocate<int64_t>(size + 1);
  int64_t count = 0, *out = positions.get();
  for (int64_t i = 0; i < size; ++i) out[count] = i, count += flags.get()[i];
  return numbers_column(count, positions);
}

// (column, what `where` gave).
Column keep(const Call& call) {
  const Column &column = call[0], &positions = call[1];
  // A single row stands for all, but must not be computed on if none is left.
  if (column.size == positions.size || (column.size == 1 && positions.size)) return column;
  if (positions.size && positions.values<int64_t>()[positions.size - 1] >= column.size) {
    throw std::invalid_argument("a position lies outside the column");
  }
  return take(column, picks_of(positions).get(), positions.size);
}

// (positions; table): the table's rows.
Column take_rows(const Call& call) {
  const Column& table = call.setting<Column>(0);
  const int64_t* given = picks_of(call[0]).get();
  const Column picks = each_row<int64_t>(call.size, {}, [&, valid = call[0].validity()](int64_t i) {
    return valid[i] && uint64_t(given[i]) < uint64_t(table.size) ? given[i] : -1;
  });
  return take(table, picks.values<int64_t>(), call.size);
}

// (column, condition, values to show; message): the column, unless the condition is true anywhere.
Column refuse(const Call& call) {
  const Shared<uint8_t> flags = truths(repeated(call[1], call.size));
  const void* found = call.size ? std::memchr(flags.get(), 1, call.size) : nullptr;
  if (!found) return call[0].size == call.size ? call[0] : repeated(call[0], call.size);
  const int64_t row = static_cast<const uint8_t*>(found) - flags.get();
  std::vector<std::string> values;
  for (size_t i = 2; i < call.inputs.size(); ++i) values.push_back(shown(call[i], row));
  throw BadRow{row, worded(call.text(0), values)};
}

// (column; message).
Column refuse_nulls(const Call& call) {
  const uint8_t* valid = call[0].valid.get();
  if (valid) throw BadRow{std::find(valid, valid + call.size, 0) - valid, call.text(0)};
  return call[0];
}

// (column, others): the column, repeated if it is one row and they are not.
Column broadcast(const Call& call) {
  for (const Column& other : call.inputs) {
    if (call[0].size != 1 || other.size == 1) continue;
    auto zeros = allocate<int64_t>(other.size);
    std::fill_n(zeros.get(), other.size, 0);
    return picked(call[0], zeros, other.size);
  }
  return call[0];
}

Column is_null(const Call& call) {
  return each_row<bool>(call.size, {},
                        [valid = call[0].validity()](int64_t i) { return !valid[i]; });
}

// (structs; index).
Column field(const Call& call) {
  return blanked(call[0].expect(Storage::kStruct).children.at(call.integer(0)), call[0].valid);
}

const Operations operations{
    {"constant", [](const Call& call) { return call.setting<Column>(0); }, Inputs::kWhole},
    {"broadcast", broadcast, Inputs::kWhole},
    {"fill_nulls", fill_nulls},
    {"fill_in_turn", fill_in_turn, Inputs::kWhole},
    {"if_else", if_else, Inputs::kOneOrAll},
    {"coalesce", coalesce, Inputs::kOneOrAll},
    {"blank", blank},
    {"where", where, Inputs::kWhole},
    {"keep", keep, Inputs::kWhole},
    {"take", take_rows},
    {"refuse", refuse, Inputs::kIndirect},
    {"refuse_nulls", refuse_nulls},
    {"is_null", is_null},
    {"field", field},
};

}  // namespace
}  // namespace feedline
