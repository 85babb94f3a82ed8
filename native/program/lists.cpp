// Operations on the shape of lists, whatever they hold.
#include <numeric>

#include "program/operation.h"

namespace feedline {
namespace {

Column wrap(const Call& call) { return even_lists_column(call.size, 1, call[0]); }

// Lists of lists as lists.
Column flatten(const Call& call) {
  const Column &outer = call.lists(0), inner = unpicked(outer.child());
  if (inner.expect(Storage::kList).is_one_each()) return holding(outer, inner.child());
  auto splits = allocate<int64_t>(call.size + 1);
  for (int64_t i = 0; i <= call.size; ++i) splits.get()[i] = inner.splits()[outer.splits()[i]];
  return lists_column(call.size, splits, inner.child(), outer.valid);
}

Column lengths(const Call& call) {
  return each_row<int64_t>(call.size, call[0].valid, [splits = call.lists(0).splits()](int64_t i) {
    return splits.length(i);
  });
}

// The values whose flags are 1. With `null_if_emptied`, a list that loses all it has is null.
Column selected(const Column& lists, const uint8_t* flags, bool null_if_emptied) {
  const int64_t total = lists.child().size;
  auto picks = allocate<int64_t>(total + 1), before = allocate<int64_t>(total + 1);
  int64_t count = *before = 0;
  for (int64_t i = 0, *out = picks.get(), *counts = before.get(); i < total; ++i) {
    out[count] = i;
    counts[i + 1] = count += flags[i];
  }
  const Splits given = lists.splits();
  auto splits = lists.is_one_each() ? before : allocate<int64_t>(lists.size + 1);
  for (int64_t i = 0; splits != before && i <= lists.size; ++i) {
    splits.get()[i] = before.get()[given[i]];
  }
  Shared<uint8_t> valid = lists.valid;
  if (null_if_emptied) {
    const Shared<uint8_t> kept = each_flag(lists.size, [=, at = splits.get()](int64_t i) {
      return (at[i] != at[i + 1]) | (given.length(i) == 0);
    });
    valid = both_valid(valid, kept, lists.size);
  }
  return lists_column(lists.size, splits, take(lists.child(), picks.get(), count), valid);
}

// (lists; whether a list of only nulls becomes null).
Column drop_nulls(const Call& call) {
  const Indirect values(call.lists(0).child());
  if (!values.column.valid) return call[0];
  if (!values.picks) return selected(call[0], values.column.valid.get(), call.integer(0));
  const Shared<uint8_t> flags = each_flag(
      call[0].child().size, [&](int64_t i) { return values.column.valid.get()[values[i]]; });
  return selected(call[0], flags.get(), call.integer(0));
}

// Each value as a list of one, and each null as a null list.
Column as_lists(const Call& call) {
  return call[0].valid ? selected(wrap(call), call[0].valid.get(), true) : wrap(call);
}

// (lists; message).
Column refuse_null_values(const Call& call) {
  const Indirect values(call.lists(0).child());
  const int64_t count = values.column.valid ? call[0].child().size : 0;
  auto is_null = [&](int64_t i) { return !values.column.valid.get()[values[i]]; };
  if (const int64_t at = first_bad(count, {}, is_null); at >= 0) {
    throw BadRow{call[0].owner_of(at), call.text(0)};
  }
  return call[0];
}

// (lists, equally long lists of conditions): the values whose conditions are true.
Column select(const Call& call) {
  const Column flags = unpicked(holding(call.lists(0), call.lists(1).child()).child());
  const auto truths = std::static_pointer_cast<const uint8_t>(flags.expect(Storage::kBool).data);
  const Shared<uint8_t> kept = both_valid(truths, flags.valid, flags.size);
  const bool keeps_all = !flags.size || !std::memchr(kept.get(), 0, flags.size);
  return keeps_all ? call[0] : selected(call[0], kept.get(), false);
}

Column null_if_empty(const Call& call) {
  Column lists = call.lists(0);
  if (lists.is_one_each()) return lists;
  auto is_filled = [splits = lists.splits()](int64_t i) { return splits.length(i) != 0; };
  lists.set_validity(each_flag(call.size, is_filled));
  return lists;
}

Column empty_if_null(const Call& call) {
  Column lists = call.lists(0);
  lists.valid = {};
  return lists;
}

// (lists; start, stop), as in Python.
Column slice(const Call& call) {
  const Splits splits = call.lists(0).splits();
  auto bound = [](int64_t given, int64_t length) {
    return std::clamp<int64_t>(given < 0 ? given + length : given, 0, length);
  };
  const int64_t start = call.integer(0), stop = call.integer(1);
  auto kept = [&](int64_t length) {
    return std::max<int64_t>(bound(stop, length) - bound(start, length), 0);
  };
  auto is_cut = [&](int64_t i) { return kept(splits.length(i)) != splits.length(i); };
  if (first_bad(splits.at ? call.size : 1, {}, is_cut) < 0) return call[0];
  ListPicker picker(call.size);
  for (int64_t i = 0; i < call.size; ++i) {
    picker.add_range(splits[i] + bound(start, splits.length(i)), kept(splits.length(i)));
    picker.finish_row();
  }
  return std::move(picker).finish(call[0].child(), call[0].valid);
}

// (lists, indices), as in Python. It is null where the list is too short.
Column element(const Call& call) {
  const Indirect lists(call[0]), indices(call[1]);
  const Splits splits = lists.column.expect(Storage::kList).splits();
  const int64_t* given = indices.column.expect(Storage::kInt64).values<int64_t>();
  const Validity valid = indices.column.validity();
  const bool is_first = call[1].size == 1 && valid[indices[0]] && given[indices[0]] == 0;
  if (is_first && !lists.picks && lists.column.is_one_each()) return lists.column.child();
  const Column picks = each_row<int64_t>(call.size, {}, [&](int64_t i) {
    const int64_t length = splits.length(lists[i]), index = given[indices[i]];
    const int64_t at = index < 0 ? index + length : index;
    return valid[indices[i]] && at >= 0 && at < length ? splits[lists[i]] + at : -1;
  });
  return take(lists.column.child(), picks.values<int64_t>(), call.size);
}

// (lists, lists of positions in them): the values there.
Column elements(const Call& call) {
  const Indirect lists(call[0]);
  const Column wanted = repeated(call[1], call.size), positions = unpicked(wanted.child());
  const Splits held = lists.column.expect(Storage::kList).splits(), splits = wanted.splits();
  const int64_t* given = positions.expect(Storage::kInt64).values<int64_t>();
  auto picks = allocate<int64_t>(positions.size);
  for (int64_t row = 0; row < call.size; ++row) {
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
      if (uint64_t(given[i]) >= uint64_t(held.length(lists[row]))) {
        throw std::invalid_argument("a position lies outside its list");
      }
      picks.get()[i] = held[lists[row]] + given[i];
    }
  }
  return holding(wanted, picked(lists.column.child(), picks, positions.size));
}

// (lists, column): lists of the same lengths, each of which repeats its row's value.
Column spread(const Call& call) {
  const Column lists = repeated(call[0], call.size);
  const Splits splits = lists.expect(Storage::kList).splits();
  auto picks = allocate<int64_t>(lists.child().size);
  for (int64_t row = 0; row < call.size; ++row) {
    std::fill_n(picks.get() + splits[row], splits.length(row), call[1].size == 1 ? 0 : row);
  }
  return holding(lists, picked(call[1], picks, lists.child().size));
}

// (lists, lengths; one value): cut to those lengths or padded with the value; null where they are.
Column resize(const Call& call) {
  const Splits splits = call.lists(0).splits();
  const Validity valid = call[1].validity();
  auto length = [&, given = call[1].expect(Storage::kInt64).values<int64_t>()](int64_t i) {
    return valid[i] ? std::max<int64_t>(given[i], 0) : 0;
  };
  Column lists = call[0];
  if (first_bad(call.size, {}, [&](int64_t i) { return length(i) != splits.length(i); }) < 0) {
    lists.valid = call[1].valid;
    return lists;
  }
  ListPicker picker(call.size);
  for (int64_t i = 0; i < call.size; ++i) {
    picker.add_range(splits[i], std::min(length(i), splits.length(i)));
    for (int64_t more = splits.length(i); more < length(i); ++more) picker.add(lists.child().size);
    picker.finish_row();
  }
  const Column padded = concatenated(lists.child(), call.setting<Column>(0));
  if (padded.size == lists.child().size) throw std::invalid_argument("there is no padding");
  return std::move(picker).finish(padded, call[1].valid);
}

// (lists; values, whether empty lists count too): null lists take the values.
Column fill_lists(const Call& call) {
  const Column &lists = call.lists(0), &fill = call.setting<Column>(0);
  const Splits splits = lists.splits();
  auto lacks = [&, also_empty = call.integer(1)](int64_t i) {
    return also_empty ? splits.length(i) == 0 : !lists.validity()[i];
  };
  if (lists.is_one_each() || first_bad(call.size, {}, lacks) < 0) return lists;
  if (double(call.size) * fill.size * std::max<int64_t>(fill.width, 1) > 0x1p31) {
    throw BadRow{first_bad(call.size, {}, lacks), "defaults for " + std::to_string(call.size) +
                                                      " rows of " + std::to_string(fill.size) +
                                                      " values would take gigabytes. Use Ragged"};
  }
  ListPicker picker(call.size);
  for (int64_t i = 0; i < call.size; ++i) {
    if (lacks(i)) {
      picker.add_range(lists.child().size, fill.size);
    } else {
      picker.add_range(splits[i], splits.length(i));
    }
    picker.finish_row();
  }
  return std::move(picker).finish(concatenated(lists.child(), fill));
}

// (lists; length, message that shows the one found): the lists, if all but nulls are that long.
Column expect_length(const Call& call) {
  const Splits splits = call.lists(0).splits();
  const int64_t length = call.integer(0);
  auto differs = [&](int64_t i) { return splits.length(i) != length; };
  const int64_t checked = splits.at || splits.stride != length ? call.size : 0;
  if (const int64_t row = first_bad(checked, call[0].validity(), differs); row >= 0) {
    throw BadRow{row, worded(call.text(1), {std::to_string(splits.length(row))})};
  }
  return call[0].valid ? call[0] : even_lists_column(call.size, length, call[0].child());
}

// (lists; size, message that shows a length): each list as lists of that size.
Column cut_evenly(const Call& call) {
  const Splits given = call.lists(0).splits();
  const int64_t size = std::max<int64_t>(call.integer(0), 1);
  const int64_t row = first_bad(call.size, {}, [&](int64_t i) { return given.length(i) % size; });
  if (row >= 0) throw BadRow{row, worded(call.text(1), {std::to_string(given.length(row))})};
  auto splits = allocate<int64_t>(call.size + 1);
  for (int64_t i = 0; i <= call.size; ++i) splits.get()[i] = given[i] / size;
  const Column& values = call[0].child();
  return lists_column(call.size, splits, even_lists_column(values.size / size, size, values),
                      call[0].valid);
}

// (lists of vectors; their size): for each place in a vector, the list of the values there.
Column transpose(const Call& call) {
  const Column vectors = unpicked(call.lists(0).child());
  const Splits splits = call[0].splits();
  const int64_t size = call.integer(0);
  if (vectors.expect(Storage::kList).child().size != vectors.size * size) {
    throw std::invalid_argument("a vector has the wrong size");
  }
  ListPicker picker(call.size * size);
  for (int64_t row = 0; row < call.size; ++row) {
    for (int64_t place = 0; place < size; ++place) {
      for (int64_t i = splits[row]; i < splits[row + 1]; ++i) picker.add(i * size + place);
      picker.finish_row();
    }
  }
  const Column places = std::move(picker).finish(vectors.child());
  return blanked(even_lists_column(call.size, size, places), call[0].valid);
}

// (lists, lists of lengths that add up to theirs): each list as lists of those lengths.
Column cut(const Call& call) {
  const Column &values = call.lists(0).child(), lengths = unpicked(call.lists(1).child());
  const int64_t* given = lengths.expect(Storage::kInt64).values<int64_t>();
  auto splits = allocate<int64_t>(lengths.size + 1);
  int64_t total = *splits = 0;
  for (int64_t i = 0; i < lengths.size; ++i) {
    if (uint64_t(given[i]) > uint64_t(values.size - total)) {
      throw std::invalid_argument("lengths don't fit their values");
    }
    splits.get()[i + 1] = total += given[i];
  }
  if (total != values.size) throw std::invalid_argument("lengths don't fit their values");
  return holding(call[1], lists_column(lengths.size, splits, values));
}

// (equally long lists of int64): the positions that sort each row by the first, then the second.
Column sorting(const Call& call) {
  std::vector<Column> keys;
  for (const Column& lists : call.inputs) {
    keys.push_back(unpicked(holding(call[0], lists.child()).child()).expect(Storage::kInt64));
  }
  const Splits splits = call[0].splits();
  auto positions = allocate<int64_t>(keys[0].size);
  for (int64_t row = 0; row < call.size; ++row) {
    int64_t *begin = positions.get() + splits[row], *end = begin + splits.length(row);
    std::iota(begin, end, 0);
    std::sort(begin, end, [&](int64_t a, int64_t b) {
      for (const Column& key : keys) {
        const int64_t* values = key.values<int64_t>() + splits[row];
        if (values[a] != values[b]) return values[a] < values[b];
      }
      return a < b;
    });
  }
  return holding(call[0], numbers_column(keys[0].size, positions));
}

// (lists, values): the lists, holding those values instead. One value may stand for all.
Column nest(const Call& call) {
  Column lists = opened(call[0]);
  const int64_t count = lists.child().size;
  lists.children = call[1].size == count ? call[1] : repeated(call[1], count);
  return lists;
}

Column values(const Call& call) {
  return call[0].storage == Storage::kList ? call[0].child() : opened(call[0]).child();
}

const Operations operations{
    {"values", values, Inputs::kWhole},
    {"in_one_list", [](const Call& call) { return even_lists_column(1, call[0].size, call[0]); },
     Inputs::kWhole},
    {"cut", cut},
    {"sorting", sorting},
    {"nest", nest, Inputs::kWhole},
    {"wrap", wrap},
    {"as_lists", as_lists},
    {"refuse_null_values", refuse_null_values},
    {"flatten", flatten},
    {"lengths", lengths},
    {"drop_nulls", drop_nulls},
    {"select", select},
    {"null_if_empty", null_if_empty},
    {"empty_if_null", empty_if_null},
    {"slice", slice},
    {"element", element, Inputs::kIndirect},
    {"elements", elements, Inputs::kIndirect},
    {"spread", spread, Inputs::kIndirect},
    {"resize", resize},
    {"fill_lists", fill_lists},
    {"expect_length", expect_length},
    {"cut_evenly", cut_evenly},
    {"transpose", transpose},
};

}  // namespace
}  // namespace feedline
