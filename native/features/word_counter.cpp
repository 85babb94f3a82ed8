#include "features/word_counter.h"

#include <array>
#include <numeric>
#include <utility>

#include "program/operation.h"

namespace feedline {
namespace {

// Texts or integers: each distinct one, and its count. Nulls are left out.
std::pair<Column, Column> count_words(const Column& given) {
  const Indirect rows(given);
  const Column& words = rows.column;
  std::vector<int64_t> weights(rows.picks ? words.size : 0);
  for (int64_t i = 0; rows.picks && i < given.size; ++i) ++weights[rows.picks[i]];

  auto firsts = allocate<int64_t>(words.size), counts = allocate<int64_t>(words.size);
  int64_t distinct = 0;
  WordSlots slots(words.size);
  auto count = [&, first = firsts.get(), total = counts.get()](int64_t i, uint64_t hash,
                                                               auto same) {
    const int64_t weight = rows.picks ? weights[i] : 1;
    if (!weight || !words.validity()[i]) return;
    const int64_t at = slots.add(hash, distinct, [&](int64_t j) { return same(first[j]); });
    if (at == distinct) first[at] = i, total[distinct++] = 0;
    total[at] += weight;
  };
  if (words.storage == Storage::kText) {
    each_with_hash(slots, words.texts(), words.size,
                   [&, texts = words.texts()](int64_t i, uint64_t hash) {
                     count(i, hash, [&](int64_t j) { return same_text(texts[j], texts[i]); });
                   });
  } else {
    with_type<int64_t, uint64_t>(words.storage, [](auto) {});  // Throws for other types.
    const uint64_t* bits = words.values<uint64_t>();
    for (int64_t i = 0; i < words.size; ++i) {
      count(i, farm::fold(bits[i], farm::k0, farm::k2),
            [&](int64_t j) { return bits[j] == bits[i]; });
    }
  }
  return {take(words, firsts.get(), distinct), numbers_column(distinct, counts)};
}

// Lists of words, with nulls for those that are missing, as one struct: the distinct words as text,
// their counts, the number of nulls, that of rows without a word, and 0, 1 or 2 as
// the words were text, signed or unsigned.
Column tally(const Call& call) {
  const Column lists = opened(call[0]);
  const Indirect values(lists.child());
  const auto [words, counts] = count_words(lists.child());
  const int64_t* first = counts.values<int64_t>();
  int64_t nulls = lists.child().size - std::accumulate(first, first + counts.size, int64_t{0});
  int64_t without = lists.is_one_each() ? nulls : 0;
  for (int64_t row = 0; !lists.is_one_each() && row < lists.size; ++row) {
    int64_t at = lists.splits()[row], end = lists.splits()[row + 1];
    while (at < end && !values.column.validity()[values[at]]) ++at;
    without += at == end, nulls += !lists.validity()[row];
  }
  auto one = [](int64_t number) {
    return each_row<int64_t>(1, {}, [=](int64_t) { return number; });
  };
  const bool is_text = words.storage == Storage::kText;
  const int64_t type = is_text ? 0 : words.storage == Storage::kInt64 ? 1 : 2;
  return struct_column(
      1, {even_lists_column(1, words.size, is_text ? words : printed(words)),
          even_lists_column(1, words.size, counts), one(nulls), one(without), one(type)});
}

// Most words are put in order by their counts and first bytes, without a miss of the cache.
struct Ranked {
  uint64_t head;
  uint32_t count, at;
};

// By count and then by head, a byte at a time from the least.
void sort_descending(std::vector<Ranked>& order) {
  if (order.empty()) return;
  auto digit = [](const Ranked& one, int byte) {
    return 255 - reinterpret_cast<const uint8_t*>(&one)[byte];
  };
  std::vector<std::array<uint32_t, 256>> counts(12);
  for (const Ranked& one : order) {
    for (int byte = 0; byte < 12; ++byte) ++counts[byte][digit(one, byte)];
  }
  std::vector<Ranked> sorted(order.size());
  for (int byte = 0; byte < 12; ++byte) {
    auto& starts = counts[byte];
    if (starts[digit(order[0], byte)] == order.size()) continue;
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), uint32_t{0});
    for (const Ranked& one : order) sorted[starts[digit(one, byte)]++] = one;
    order.swap(sorted);
  }
}

const Operations operations{{"tally", tally, Inputs::kWhole}};

}  // namespace

void WordCounter::add(const Column& words, const Column& counts) {
  const Texts texts = words.expect(Storage::kText).texts();
  const int64_t* given = counts.expect(Storage::kInt64).values<int64_t>();
  if (counts.size != words.size) throw std::invalid_argument("each word needs a count");
  entries_.reserve(size_ + words.size + 1);
  bytes_.reserve(1);
  if (size_ == 0) entries_[0].start = 0;
  each_with_hash(
      slots_, texts, words.size,
      [&](int64_t i, uint64_t hash) {
        const std::string_view text = texts[i];
        const int64_t at =
            slots_.add(hash, size_, [&](int64_t j) { return same_text(word(j), text); });
        if (at < size_) return void(entries_[at].count += given[i]);
        const int64_t start = entries_[at].start;
        bytes_.reserve(start + text.size() + 1);
        std::copy(text.begin(), text.end(), &bytes_[start]);
        entries_[at].count = given[i];
        entries_[++size_].start = start + text.size();
        if (size_ > capacity_) trim();
        if (!slots_.has_room_for(size_ + 1)) index(size_ + 1);
      },
      [&](int64_t at) { return &entries_[at]; },
      [&](int64_t at) { return &bytes_[entries_[at].start]; });
}

std::array<int64_t, 4> WordCounter::add_tally(const Column& tally) {
  const Children& parts = tally.expect(Storage::kStruct).children;
  if (tally.size != 1) throw std::invalid_argument("a tally has one row");
  const Column& counts = parts.at(1).child();
  add(parts.at(0).child(), counts);
  auto number = [&](size_t at) { return *parts.at(at).expect(Storage::kInt64).values<int64_t>(); };
  const int64_t* first = counts.values<int64_t>();
  return {std::accumulate(first, first + counts.size, int64_t{0}), number(2), number(3), number(4)};
}

void WordCounter::index(int64_t room) {
  struct Words {
    const WordCounter& counter;
    std::string_view operator[](int64_t at) const { return counter.word(at); }
  };
  slots_ = WordSlots();  // So that the old ones and the new are never held together.
  slots_ = WordSlots(room);
  each_with_hash(slots_, Words{*this}, size_, [&](int64_t at, uint64_t hash) {
    slots_.add(hash, at, [](int64_t) { return false; });
  });
}

// Keeps the half with the largest lead, and takes the next one's lead off them all.
void WordCounter::trim() {
  paid_.resize(size_);
  auto rank = [&](int64_t at) { return std::pair(entries_[at].count - paid_[at], -at); };
  std::vector<std::pair<int64_t, int64_t>> ranks(size_);
  for (int64_t at = 0; at < size_; ++at) ranks[at] = rank(at);
  std::nth_element(ranks.begin(), ranks.begin() + capacity_ / 2, ranks.end(), std::greater<>());
  const auto cut = ranks[capacity_ / 2];
  int64_t kept = 0, end = 0;
  for (int64_t at = 0; at < size_; ++at) {
    if (rank(at) <= cut) continue;
    const std::string_view text = word(at);
    std::memmove(&bytes_[end], text.data(), text.size());
    paid_[kept] = paid_[at] + cut.first;
    entries_[kept++] = {end, entries_[at].count};
    end += text.size();
  }
  entries_[size_ = kept].start = end;
  paid_.resize(kept);
  error_ += cut.first;
  index(capacity_ + 1);
}

Column WordCounter::ranked() {
  slots_ = WordSlots();
  std::vector<Ranked> order(size_);
  for (int64_t at = 0; at < size_; ++at) {
    uint64_t head = 0;
    std::memcpy(&head, word(at).data(), std::min(word(at).size(), sizeof head));
    const int64_t count = std::min<int64_t>(entries_[at].count, UINT32_MAX);
    order[at] = {__builtin_bswap64(head), uint32_t(count), uint32_t(at)};
  }
  sort_descending(order);
  for (auto first = order.begin(); first != order.end();) {
    const auto end = std::find_if(first, order.end(), [&](const Ranked& other) {
      return other.count != first->count ||
             (other.head != first->head && other.count != UINT32_MAX);
    });
    std::sort(std::exchange(first, end), end, [&](const Ranked& a, const Ranked& b) {
      return std::pair(entries_[a.at].count, word(a.at)) >
             std::pair(entries_[b.at].count, word(b.at));
    });
  }

  // Each part is let go of before the next is made, since there may be a gigabyte of them.
  constexpr int64_t kAhead = 16;
  const int64_t size = std::exchange(size_, 0), total = size ? entries_[size].start : 0;
  auto starts = allocate<int64_t>(size + 1), counts = allocate<int64_t>(size);
  *starts = 0;
  for (int64_t i = 0; i < size; ++i) {
    if (i + kAhead < size) __builtin_prefetch(&entries_[order[i + kAhead].at]);
    order[i].head = entries_[order[i].at].start;
    counts.get()[i] = entries_[order[i].at].count;
    starts.get()[i + 1] = starts.get()[i] + word(order[i].at).size();
  }
  entries_.clear(), paid_ = {};
  auto bytes = allocate<char>(total);
  for (int64_t i = 0, *at = starts.get(); i < size; ++i) {
    if (i + kAhead < size) __builtin_prefetch(&bytes_[order[i + kAhead].head]);
    std::copy_n(&bytes_[order[i].head], at[i + 1] - at[i], bytes.get() + at[i]);
  }
  bytes_.clear();
  return struct_column(size, {texts_column(size, bytes, starts, {starts, starts.get() + 1}),
                              numbers_column(size, counts)});
}

}  // namespace feedline
