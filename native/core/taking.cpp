#include "core/taking.h"

#include <algorithm>
#include <numeric>

#include "core/cpu.h"

namespace feedline {
namespace {

// A negative pick copies any row.
Shared<void> take_items(const void* from, size_t item_width, int64_t size, const int64_t* picks,
                        int64_t count) {
  auto taken = allocate<uint8_t>(count * item_width);
  if (size == 0) return std::memset(taken.get(), 0, count * item_width), taken;
  with_width(item_width, [=, out = taken.get()](auto width) {
    const auto copy = [=](int64_t i) {
      const int64_t row = std::max<int64_t>(picks[i], 0);
      std::memcpy(out + i * width, static_cast<const uint8_t*>(from) + row * width, width);
    };
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
      prefetch_for_writing(out + i * width);
      for (int j = 0; j < 8; ++j) copy(i + j);
    }
    for (; i < count; ++i) copy(i);
  });
  return taken;
}

Shared<uint8_t> take_validity(const Column& column, const int64_t* picks, int64_t count) {
  if (!column.valid && std::accumulate(picks, picks + count, int64_t{0}, std::bit_or<>()) >= 0) {
    return {};
  }
  auto valid = allocate<uint8_t>(count);
  const Validity given = column.validity();
  uint8_t* out = valid.get();
  for (int64_t i = 0; i < count; ++i) {
    out[i] = (picks[i] >= 0) & given[std::max<int64_t>(picks[i], 0)];
  }
  return valid;
}

ListPicker pick_lists(const Column& lists, const int64_t* picks, int64_t count) {
  const Splits splits = lists.splits();
  ListPicker picker(count);
  for (int64_t i = 0; i < count; ++i) {
    if (picks[i] >= 0) picker.add_range(splits[picks[i]], splits.length(picks[i]));
    picker.finish_row();
  }
  return picker;
}

// Numbers are copied a list at a time, with no position for each.
Column take_number_lists(const Column& lists, const int64_t* picks, int64_t count,
                         Shared<uint8_t> valid) {
  const Splits given = lists.splits();
  const auto splits = allocate<int64_t>(count + 1);
  int64_t* at = splits.get();
  at[0] = 0;
  for (int64_t i = 0; i < count; ++i)
    at[i + 1] = at[i] + (picks[i] < 0 ? 0 : given.length(picks[i]));
  Column values = lists.child();
  const auto items = allocate<uint8_t>(at[count] * values.width);
  for (int64_t i = 0; i < count; ++i) {
    if (at[i] == at[i + 1]) continue;
    std::memcpy(items.get() + at[i] * values.width,
                values.values<uint8_t>() + given[picks[i]] * values.width,
                (at[i + 1] - at[i]) * values.width);
  }
  values.size = at[count], values.data = items;
  return lists_column(count, splits, std::move(values), std::move(valid));
}

Column take_lists(const Column& lists, const int64_t* picks, int64_t count, Shared<uint8_t> valid) {
  const Column& values = lists.child();
  if (lists.is_one_each() && !valid) return even_lists_column(count, 1, take(values, picks, count));
  if (values.storage <= Storage::kFixed && !values.valid) {
    return take_number_lists(lists, picks, count, std::move(valid));
  }
  return pick_lists(lists, picks, count).finish(values, std::move(valid));
}

// Doubling copies in bulk.
Shared<void> repeat_bytes(const void* from, size_t size, int64_t times) {
  const size_t total = size * times;
  auto copies = allocate<uint8_t>(total);
  if (total) std::memcpy(copies.get(), from, size);
  for (size_t done = size; done < total; done *= 2) {
    std::memcpy(copies.get() + done, copies.get(), std::min(done, total - done));
  }
  return copies;
}

// All its rows, so many times over.
Column tiled(const Column& column, int64_t times) {
  if (column.storage <= Storage::kFixed && !column.valid) {
    Column copies = column;
    copies.size *= times;
    copies.data = repeat_bytes(column.data.get(), column.size * column.width, times);
    return copies;
  }
  if (column.storage == Storage::kList && column.size == 1 && !column.valid) {
    return even_lists_column(times, column.child().size, tiled(column.child(), times));
  }
  std::vector<int64_t> picks(column.size * times);
  for (auto at = picks.begin(); at != picks.end(); at += column.size) {
    std::iota(at, at + column.size, 0);
  }
  return take(column, picks.data(), picks.size());
}

Shared<void> join_bytes(const void* first, size_t first_size, const void* second, size_t size) {
  Buffer joined;
  if (first_size) joined.append(first, first_size);
  if (size) joined.append(second, size);
  return shared<uint8_t>(std::move(joined));
}

}  // namespace

Column take(const Column& column, const int64_t* picks, int64_t count) {
  auto items = [&](const void* from, size_t width) {
    return take_items(from, width, column.size, picks, count);
  };
  if (column.storage == Storage::kPicked) {
    auto composed = allocate<int64_t>(count);
    int64_t *out = composed.get(), signs = 0;
    for (int64_t i = 0; i < count; ++i) {
      signs |= out[i] = picks[i] < 0 ? -1 : column.values<int64_t>()[picks[i]];
    }
    return signs < 0 ? take(column.child(), out, count) : picked(column.child(), composed, count);
  }
  Shared<uint8_t> valid = take_validity(column, picks, count);
  if (column.storage == Storage::kList) return take_lists(column, picks, count, std::move(valid));
  Column taken{column.storage, count, column.width, {}, {}, {}, column.bytes, {}};
  taken.set_validity(std::move(valid));
  if (column.storage == Storage::kStruct) {
    std::vector<Column> fields;
    for (const Column& field : column.children) fields.push_back(take(field, picks, count));
    taken.children = std::move(fields);
  } else if (column.storage == Storage::kText) {
    taken.data = items(column.data.get(), sizeof(int64_t));
    taken.stops = std::static_pointer_cast<const int64_t>(items(column.stops.get(), 8));
  } else {
    taken.data = items(column.data.get(), column.width);
  }
  return taken;
}

std::vector<RowRun> runs_in(const std::vector<int64_t>& picks) {
  std::vector<RowRun> runs;
  for (const int64_t pick : picks) {
    if (runs.empty() || pick != runs.back().first + runs.back().count) runs.push_back({pick, 0});
    ++runs.back().count;
  }
  return runs;
}

Column take_runs(const Column& column, const std::vector<int64_t>& picks,
                 const std::vector<RowRun>& runs) {
  constexpr size_t kShortestRun = 16;
  if (column.storage > Storage::kFixed || runs.size() * kShortestRun >= picks.size()) {
    return take(column, picks.data(), picks.size());
  }
  const auto joined = [&](const uint8_t* items, size_t width) {
    const auto copies = allocate<uint8_t>(picks.size() * width);
    uint8_t* out = copies.get();
    for (const auto [first, count] : runs)
      out = std::copy_n(items + first * width, count * width, out);
    return copies;
  };
  Column taken = column;
  taken.size = picks.size(), taken.data = joined(column.values<uint8_t>(), column.width);
  if (column.valid) taken.set_validity(joined(column.valid.get(), 1));
  return taken;
}

Column picked(Column column, Shared<int64_t> picks, int64_t count) {
  if (column.storage == Storage::kPicked || column.size > count) {
    return take(column, picks.get(), count);
  }
  return {Storage::kPicked, count, 0, {}, std::move(picks), {}, {}, std::move(column)};
}

Column looked_up(Column words, std::shared_ptr<int64_t> picks, int64_t count) {
  int64_t *const first = picks.get(), *const end = first + count;
  const int64_t size = words.size;
  if (size >= count) return take(words, first, count);
  if (std::accumulate(first, end, int64_t{0}, std::bit_or<>()) < 0) {
    std::transform(first, end, first, [=](int64_t pick) { return pick < 0 ? size : pick; });
    std::vector<int64_t> with_null(size + 1, -1);
    std::iota(with_null.begin(), with_null.end() - 1, 0);
    words = take(words, with_null.data(), size + 1);
  }
  return picked(std::move(words), std::move(picks), count);
}

Column unpicked(Column column) {
  if (column.storage != Storage::kPicked) return column;
  const Column& child = column.child();
  if (child.size == 1) return tiled(child, column.size);
  const int64_t* picks = column.values<int64_t>();
  if (child.storage > Storage::kFixed || child.valid) return take(child, picks, column.size);
  Shared<void> data = take_items(child.data.get(), child.width, child.size, picks, column.size);
  return {child.storage, column.size, child.width, {}, std::move(data), {}, child.bytes, {}};
}

Column opened(const Column& lists) {
  if (lists.storage != Storage::kPicked) return lists.expect(Storage::kList);
  const Column& distinct = lists.child().expect(Storage::kList);
  const auto picks = std::static_pointer_cast<const int64_t>(lists.data);
  if (distinct.is_one_each()) {
    return even_lists_column(lists.size, 1, picked(distinct.child(), picks, lists.size));
  }
  const Column positions = pick_lists(distinct, picks.get(), lists.size)
                               .positions(take_validity(distinct, picks.get(), lists.size));
  const Column& places = positions.child();
  const auto inner = std::static_pointer_cast<const int64_t>(places.data);
  return holding(positions, picked(distinct.child(), inner, places.size));
}

Column repeated(Column column, int64_t count) {
  if (column.size == count) return unpicked(std::move(column));
  if (column.size != 1) throw std::invalid_argument("columns differ in size");
  return tiled(unpicked(std::move(column)), count);
}

Column blanked(const Column& column, const Shared<uint8_t>& kept) {
  if (!kept || !std::memchr(kept.get(), 0, column.size)) return column;
  if (column.storage != Storage::kList && column.storage != Storage::kPicked) {
    Column blank = column;
    blank.valid = both_valid(column.valid, kept, column.size);
    return blank;
  }
  std::vector<int64_t> picks(column.size);
  for (int64_t i = 0; i < column.size; ++i) picks[i] = kept.get()[i] ? i : -1;
  return take(column, picks.data(), column.size);
}

Column concatenated(const Column& given_first, const Column& given_second) {
  const Column first = unpicked(given_first), second = unpicked(given_second);
  const int64_t size = first.size + second.expect(first.storage).size;
  auto valid = allocate<uint8_t>(size);
  for (int64_t i = 0; i < first.size; ++i) valid.get()[i] = first.validity()[i];
  for (int64_t i = 0; i < second.size; ++i) valid.get()[first.size + i] = second.validity()[i];
  if (first.storage == Storage::kText) {
    TextWriter writer;
    for (const Column* part : {&first, &second}) {
      for (int64_t i = 0; i < part->size; ++i) writer.add(part->texts()[i]);
    }
    return std::move(writer).finish(valid);
  }
  if (first.storage == Storage::kList) {
    auto splits = allocate<int64_t>(size + 1);
    for (int64_t i = 0; i < first.size; ++i) splits.get()[i] = first.splits()[i];
    for (int64_t i = 0; i <= second.size; ++i) {
      splits.get()[first.size + i] = first.child().size + second.splits()[i];
    }
    return lists_column(size, splits, concatenated(first.child(), second.child()), valid);
  }
  Column joined{first.storage, size, first.width, {}, {}, {}, {}, {}};
  joined.set_validity(valid);
  std::vector<Column> fields;
  for (size_t i = 0; i < first.children.size(); ++i) {
    fields.push_back(concatenated(first.children.at(i), second.children.at(i)));
  }
  if (!fields.empty()) joined.children = std::move(fields);
  if (first.width != second.width) throw std::invalid_argument("values differ in width");
  joined.data = join_bytes(first.data.get(), first.size * first.width, second.data.get(),
                           second.size * second.width);
  return joined;
}

Column ListPicker::positions(Shared<uint8_t> valid) && {
  const int64_t count = picks_.size() / sizeof(int64_t);
  Column picks = numbers_column(count, shared<int64_t>(std::move(picks_)));
  return lists_column(rows_, splits_, std::move(picks), std::move(valid));
}

Column ListPicker::finish(const Column& values, Shared<uint8_t> valid) && {
  Column taken = take(values, picks_.data<int64_t>(), picks_.size() / sizeof(int64_t));
  return lists_column(rows_, splits_, std::move(taken), std::move(valid));
}

}  // namespace feedline
