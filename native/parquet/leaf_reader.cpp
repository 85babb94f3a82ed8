#include "parquet/leaf_reader.h"

#include <algorithm>

#include "parquet/dictionary.h"
#include "parquet/encodings.h"
#include "parquet/spreading.h"

namespace feedline {
namespace {

constexpr int64_t kDiscardedAtOnce = 1024;

int bits_for(int64_t most) { return most ? 64 - __builtin_clzll(most) : 0; }

Bytes with_length(Message& input) { return input.take(load<uint32_t>(input.take(4).begin)); }

template <class T>
T largest(const T* numbers, int64_t count) {
  T found = 0;
  for (int64_t i = 0; i < count; ++i) found = std::max(found, numbers[i]);
  return found;
}

void read_levels(Runs& runs, uint8_t* out, int64_t count, int64_t most) {
  runs.read(out, count);
  if (most & (most + 1) && largest(out, count) > most) throw Malformed{};
}

template <class T>
T* extended(Buffer& buffer, int64_t count) {
  T* const added = buffer.room<T>(count * sizeof(T));
  buffer.advance(count * sizeof(T));
  return added;
}

// Finds plain texts, and returns the bytes that they take. Their places count from `base`.
int64_t locate_texts(Bytes plain, int64_t count, int64_t base, int64_t* starts, int64_t* stops) {
  const int64_t size = plain.size();
  int64_t at = 0;
  for (int64_t i = 0; i < count; ++i) {
    starts[i] = base + at + 4;
    const int64_t length = load<uint32_t>(plain.begin + at);
    if ((at += 4 + length) > size) throw Malformed{};
    stops[i] = base + at;
  }
  return at;
}

// For rows that go on in a page without a dictionary.
void spell_out(LeafRows& rows) {
  const Column words = *std::exchange(rows.words, std::nullopt);
  int64_t *places = rows.values.data<int64_t>(),
          *stops = extended<int64_t>(rows.stops, rows.present);
  for (int64_t i = 0; i < rows.present; ++i) {
    const std::string_view word = words.texts()[places[i]];
    places[i] = rows.bytes.size();
    rows.bytes.append_short(word.data(), word.size());
    stops[i] = rows.bytes.size();
  }
}

}  // namespace

void LeafReader::open_dictionary(Page given) {
  auto& [header, page] = given;
  const int64_t size = header.entries, width = width_of(leaf_.physical);
  if (dictionary_ || leaf_.physical == kBoolean || size * std::max<int64_t>(width, 4) > page.size ||
      (header.encoding != kPlain && header.encoding != kPlainDictionary)) {
    throw Malformed{};
  }
  if (width) {
    dictionary_ = Column{Storage::kFixed, size, width, {}, std::move(page.data), {}, {}, {}};
    return;
  }
  const auto starts = allocate<int64_t>(size), stops = allocate<int64_t>(size);
  locate_texts(page.bytes(), size, 0, starts.get(), stops.get());
  dictionary_ = texts_column(size, std::reinterpret_pointer_cast<char>(page.data), starts, stops);
}

bool LeafReader::open_next_page() {
  page_ = {};
  while (std::optional<Page> page = entries_left_ ? pages_.next() : std::nullopt) {
    if (page->header.type != kDictionaryPage) return open_page(std::move(*page)), true;
    open_dictionary(std::move(*page));
  }
  return false;
}

void LeafReader::open_page(Page page) {
  const PageHeader& header = page.header;
  if ((entries_left_ -= header.entries) < 0) throw Malformed{};
  page_ = std::move(page.body);
  page_entries_ = header.entries, entry_ = 0;
  Message input(page_.bytes());
  const auto levels = [&](int64_t most, int64_t encoding, int64_t size) {
    if (header.type == kDataPageV2) return Runs(input.take(size), bits_for(most));
    if (most && encoding != kRuns) throw Malformed{};
    return most ? Runs(with_length(input), bits_for(most)) : Runs();
  };
  Runs repetitions =
      levels(leaf_.most_repetition, header.repetition_encoding, header.repetition_size);
  definitions_ = levels(leaf_.most_definition, header.definition_encoding, header.definition_size);
  if (leaf_.most_repetition) {
    if (page_entries_ > kMostExpandedBytes) throw Malformed{};
    repetitions_ = Buffer(page_entries_);
    read_levels(repetitions, repetitions_.data(), page_entries_, leaf_.most_repetition);
  }
  open_values({input.position(), page_.bytes().end}, header.encoding);
}

void LeafReader::open_values(Bytes encoded, int64_t encoding) {
  Message input(encoded);
  runs_.reset();
  plain_ = encoded;
  if (!input.more()) return;  // All are null.
  if (encoding == kPlainDictionary || encoding == kRunsDictionary) {
    if (!dictionary_) throw Malformed{};
    runs_.emplace(Bytes{encoded.begin + 1, encoded.end}, *encoded.begin);
    return;
  }
  dictionary_.reset();  // A writer that has given it up never returns to it.
  if (encoding == kRuns && leaf_.physical == kBoolean) {
    runs_.emplace(with_length(input), 1);
  } else if (encoding != kPlain || leaf_.physical == kBoolean) {
    decoded_ = as_plain(encoded, encoding, leaf_.physical, page_entries_);
    decoded_.room(0);
    plain_ = {decoded_.data(), decoded_.data() + decoded_.size()};
  }
}

int64_t LeafReader::entries_of(int64_t& rows) const {
  const int64_t left = page_entries_ - entry_;
  if (!leaf_.most_repetition) {
    const int64_t count = std::min(rows, left);
    return rows -= count, count;
  }
  const uint8_t* levels = repetitions_.data() + entry_;
  int64_t count = 0;
  for (; count + kCountedAtOnce <= left; count += kCountedAtOnce) {
    const int64_t starting = count_of(levels + count, kCountedAtOnce, 0);
    if (starting > rows) break;
    rows -= starting;
  }
  for (; count < left && (rows || levels[count]); ++count) rows -= !levels[count];
  return count;
}

LeafRows LeafReader::read(int64_t rows, int64_t likely_entries, bool is_for_later) {
  LeafRows out;
  out.is_for_later = is_for_later;
  const size_t width = width_of(leaf_.physical);
  out.values.room(likely_entries * (width ? width : sizeof(int64_t)));
  if (leaf_.most_repetition) out.repetitions.room(likely_entries);
  // Other leaves have pushed it out of the caches, and memory is several times faster in order.
  const size_t words = dictionary_ ? dictionary_->size * dictionary_->width : 0;
  if (words && words <= kCachedBytes && size_t(likely_entries) > words / 64) {
    prefetch(dictionary_->values<uint8_t>(), words);
  }
  while (true) {
    if (const int64_t count = entries_of(rows)) read_entries(count, out);
    // The last list may go on in the next page.
    if (!rows && (entry_ < page_entries_ || !leaf_.most_repetition)) break;
    if (!open_next_page()) break;
  }
  if (rows) throw Malformed{};
  return out;
}

void LeafReader::read_entries(int64_t count, LeafRows& out) {
  if (leaf_.most_repetition) out.repetitions.append(repetitions_.data() + entry_, count);
  const int64_t present = read_definitions(count, out);
  if (present) read_values(present, out);
  entry_ += count, out.entries += count, out.present += present;
}

void LeafReader::read_values(int64_t count, LeafRows& out) {
  const size_t size = count * width_of(leaf_.physical);
  if (runs_ && leaf_.physical == kBoolean) {
    return runs_->read(extended<uint8_t>(out.values, count), count);
  }
  if (runs_) return read_indexed(count, out);
  if (!size) return read_texts(count, out);
  out.values.append(Message(plain_).take(size).begin, size);
  plain_.begin += size;
}

int64_t LeafReader::read_definitions(int64_t count, LeafRows& out) {
  const int64_t most = leaf_.most_definition;
  if (!most || (!out.definitions.size() && definitions_.take_if_all(most, count))) return count;
  if (!out.definitions.size()) {
    out.definitions.room(out.entries + count);
    std::memset(extended<uint8_t>(out.definitions, out.entries), most, out.entries);
  }
  uint8_t* levels = extended<uint8_t>(out.definitions, count);
  read_levels(definitions_, levels, count, most);
  return count_of(levels, count, most);
}

void LeafReader::read_indexed(int64_t count, LeafRows& out) {
  const Column& dictionary = *dictionary_;
  // Values among nulls are read again at once, to be spread out.
  const bool streams = out.is_for_later && count >= kStreamedValues &&
                       (leaf_.most_repetition || !out.definitions.size());
  if (dictionary.width) {
    uint8_t* const values = extended<uint8_t>(out.values, count * dictionary.width);
    return look_up(*runs_, dictionary, values, count, streams);
  }
  if (out.present && (!out.words || out.words->data != dictionary.data)) throw Malformed{};
  out.words = dictionary;
  read_places(*runs_, dictionary, extended<int64_t>(out.values, count), count, streams);
}

void LeafReader::read_texts(int64_t count, LeafRows& out) {
  if (count > int64_t(plain_.size() / 4)) throw Malformed{};
  if (out.words) spell_out(out);
  const int64_t size =
      locate_texts(plain_, count, out.bytes.size(), extended<int64_t>(out.values, count),
                   extended<int64_t>(out.stops, count));
  out.bytes.append(plain_.begin, size);
  plain_.begin += size;
}

void LeafReader::discard(int64_t rows) {
  do {
    const int64_t some = std::min(rows, kDiscardedAtOnce);
    read(some);
    rows -= some;
  } while (rows);
}

void LeafReader::land(const PageReader::Jump& jump) {
  PageReader& pages = pages_.reader();
  pages.move_to(jump.to);
  has_jumped_ = leaf_.most_repetition;
  if (!has_jumped_) entries_left_ -= jump.passed_rows;
  const PageHeader header = pages.next_header();
  if (header.type == kDictionaryPage) throw Malformed{};
  open_page(pages.inflated(pages.read(header)));
  // No checksum covers the index, and a wrong number in it would give other rows.
  const uint8_t* levels = repetitions_.data();
  const int64_t rows = levels ? count_of(levels, page_entries_, 0) : page_entries_;
  if (rows != jump.rows || (levels && *levels)) throw Malformed{};
}

void LeafReader::seek(int64_t row, int64_t all_rows) {
  PageReader& pages = pages_.reader();
  for (auto jump = pages.look_up(row, all_rows); entries_left_ && pages.has_more();) {
    if (jump && pages.position() == jump->from)
      return land(*jump), discard(row - jump->passed_rows);
    const PageHeader header = pages.next_header();
    if (header.type == kDictionaryPage) {
      open_dictionary(pages.inflated(pages.read(header)));
      continue;
    }
    jump.reset();
    if (!leaf_.most_repetition && header.entries <= row) {
      pages.skip_body(header);
      row -= header.entries, entries_left_ -= header.entries;
      continue;
    }
    // Only its levels tell how many rows start in a page of lists.
    open_page(pages.inflated(pages.read(header)));
    int64_t left = row;
    if (entries_of(left) < page_entries_) break;
    row = left, entry_ = page_entries_;
  }
  discard(row);
}

void LeafReader::expect_end() {
  if (entry_ < page_entries_ || (entries_left_ && !has_jumped_)) throw Malformed{};
}

}  // namespace feedline
