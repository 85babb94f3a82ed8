#include "records/locator.h"

namespace feedline {
namespace {

// Whether the entry at `at` starts with a key of under `kLimit` bytes, and has a length of one
// byte.
template <uint32_t kLimit = 128>
bool has_short_head(const uint8_t* at) {
  if (kLimit & (kLimit - 1)) return has_short_head<>(at) && at[3] < kLimit;
  return (load<uint32_t>(at) & (-kLimit << 24 | 0xFF80FF)) == 0x000A000A;
}

// Whether one field with the tag of a value fills all from `value` to `end`, which is near.
bool is_short_value(const uint8_t* value, const uint8_t* end) {
  return int64_t{load<uint16_t>(value)} == (end - value - 2) * 0x100 + tag_of(2);
}

struct Found {
  size_t number;
  Cell cell;
};

struct Entry {
  Bytes key;
  Cell value;
  const uint8_t* end;
};

[[gnu::always_inline]] inline Entry plain_entry(Bytes map) {
  auto field = [](Message& message, uint32_t number) {
    if (*message.take(1).begin != tag_of(number)) throw Malformed{};
    return message.delimited();
  };
  Message entries(map), entry(field(entries, 1));
  const Bytes key = field(entry, 1);
  field(entry, 2);
  if (entry.more()) throw Malformed{};
  return {key, key.end, entry.position()};
}

}  // namespace

size_t Locator::locate(Bytes record, Cell* row) {
  size_t entries = 0;
  for (Message message(record); message.more();) {
    const uint32_t tag = message.tag();
    if (tag == tag_of(kContext)) {
      Bytes map = message.delimited();
      if (!has_order_) learn_order(map);
      entries += locate_in_order(map, row);
      if (map.size()) entries += locate_in_any_order(keys_.features, keys_.all_features, map, row);
    } else if (tag == tag_of(kLists) && keys_.reads_lists) {
      entries += locate_in_any_order(keys_.lists, keys_.all_lists, message.delimited(), row);
    } else {
      message.skip(tag);
    }
  }
  return entries;
}

// Notes the entries of the first map, as far as they are short.
void Locator::learn_order(Bytes map) {
  has_order_ = true;
  if (!map.size()) return;
  first_map_.append(map.begin, std::min<size_t>(map.size(), 1 << 20));
  std::memset(first_map_.room(0), 0, Buffer::kSlack);
  const uint8_t* const map_end = first_map_.data() + first_map_.size();
  uint32_t entries = 0;
  for (const uint8_t* at = first_map_.data(); at < map_end && has_short_head(at); at += 2 + at[1]) {
    const uint32_t value_start = 4 + at[3];
    if (value_start > at[1] || 2 + at[1] > map_end - at || at[value_start] != tag_of(2)) return;
    const uint32_t number = keys_.features.find({at + 4, at + value_start});
    entries += keys_.all_features || number < keys_.count;
    Expected& expected = order_.emplace_back(Expected{{}, {}, at, value_start, number, entries});
    uint8_t mask[16] = {};
    std::memset(mask, 0xFF, std::min<size_t>(value_start + 1, 16));
    mask[1] = 0x80;  // Any length of one byte.
    std::memcpy(expected.masks, mask, 16);
    std::memcpy(expected.words, at, 16);
  }
}

// Takes entries off the map for as long as they come in the learned order.
size_t Locator::locate_in_order(Bytes& map, Cell* row) const {
  auto has_long_key = [](const uint8_t* at, const Expected& expected) {
    const size_t last = expected.value_start - 7;
    uint64_t differing = load<uint64_t>(at + last) ^ load<uint64_t>(expected.entry + last);
    for (size_t i = 16; i < last; i += 8) {
      differing |= load<uint64_t>(at + i) ^ load<uint64_t>(expected.entry + i);
    }
    return !differing;
  };
  const uint8_t *at = map.begin, *const map_end = map.end;
  const Expected *next = order_.data(), *const stop = next + order_.size();
  for (; next != stop; ++next) {
    const size_t size = at[1], value_start = next->value_start;
    const uint8_t* const end = at + 2 + size;
    if ((((load<uint64_t>(at) ^ next->words[0]) & next->masks[0]) |
         ((load<uint64_t>(at + 8) ^ next->words[1]) & next->masks[1])) ||
        end > map_end || (value_start >= 16 && (size < value_start || !has_long_key(at, *next))) ||
        at[value_start + 1] + value_start != size) {
      break;
    }
    row[next->number] = at + value_start;
    at = end;
  }
  map.begin = at;
  return next == order_.data() ? 0 : next[-1].entries_so_far;
}

size_t Locator::locate_in_any_order(const KeyTable& keys, bool all, Bytes map, Cell* row) const {
  if (keys.words() == 2) return look_up_each<2>(keys, all, map, row);
  if (keys.words() == 4) return look_up_each<4>(keys, all, map, row);
  if (keys.words() == 6) return look_up_each<6>(keys, all, map, row);
  throw Malformed{};
}

template <size_t kWords>
[[gnu::noinline]] size_t Locator::look_up_each(const KeyTable& keys, bool all, Bytes map,
                                               Cell* row) const {
  const KeyTable::Finder<kWords> finder(keys);
  const size_t counted_below = keys_.count + all;
  size_t entries = 0;
  const uint8_t* at = map.begin;
  while (at < map.end) {
    // Storing to a cell at once would halve the speed: its address is known late.
    constexpr size_t kMost = 512, kLeastEntryBytes = 6;
    Found listed[kMost], *last = listed;
    const uint8_t* const stop = at + std::min<size_t>(map.end - at, kMost * kLeastEntryBytes);
    for (; at < stop; ++last) {
      const uint8_t *end = at + 2 + at[1], *value = at + 4 + at[3];
      if (__builtin_expect(has_short_head<8 * kWords>(at) && is_short_value(value, end), true)) {
        *last = {finder.find(at + 3), value};
        at = end;
        continue;
      }
      const Entry entry = plain_entry({at, map.end});
      const size_t size = entry.key.size();
      const bool is_short = size < 8 * kWords && entry.key.begin[-1] == size;
      *last = {is_short ? finder.find(entry.key.begin - 1) : keys.find(entry.key), entry.value};
      at = entry.end;
    }
    for (const auto* found = listed; found != last; ++found) {
      row[found->number] = found->cell;
      entries += found->number < counted_below;
    }
  }
  if (at > map.end) throw Malformed{};
  return entries;
}

}  // namespace feedline
