#include "records/example_decoder.h"

#include "records/key_order.h"
#include "records/last_entries.h"
#include "records/short_entries.h"
#include "records/varints.h"

namespace feedline {
namespace {

KeyTable table_of(const std::vector<WantedFeature>& wanted, Scope scope) {
  std::vector<std::pair<std::string, int>> keys;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if ((wanted[i].depth == Depth::kSteps) == (scope == kLists)) keys.push_back({wanted[i].key, i});
  }
  return KeyTable(keys);
}

}  // namespace

// The state of one call of `decode`.
template <bool kPext>
class ExampleDecoder::Run {
 public:
  Run(const ExampleDecoder& decoder, size_t rows, bool trial) : decoder_(decoder), trial_(trial) {
    columns_.reserve(decoder.wanted_.size());
    for (const WantedFeature& wanted : decoder.wanted_) {
      FeatureColumn& column = columns_.emplace_back(wanted.kind, wanted.depth, rows);
      if (!column.scalars) with_offsets_.push_back(&column);
    }
  }

  std::vector<Fault> decode(const Records& records, ArrowArray* batch) {
    std::vector<Fault> faults;
    Buffer scratch;
    auto leave_out = [&](size_t record, Fault fault) {
      fault.record = record;
      faults.push_back(std::move(fault));
      for (FeatureColumn& column : columns_) column.clear_row(row_);
    };
    for (size_t i = 0; i < records.size() && (!trial_ || faults.empty()); ++i) {
      if (i == kSampledRecords) reserve_for_the_rest(records);
      records.prefetch(i + 2);
      try {
        add_record(records.padded(i, scratch));
      } catch (const Malformed&) {
        leave_out(i, {Fault::kMalformed});
      } catch (const Fault& fault) {
        leave_out(i, fault);
      }
    }
    for (FeatureColumn& column : columns_) column.finish_stretch();
    export_batch(std::move(columns_), row_, batch);
    return faults;
  }

 private:
  static constexpr size_t kSampledRecords = 128;

  // Growing by doubling would copy every list's values once more.
  void reserve_for_the_rest(const Records& records) {
    size_t sampled = 1, rest = 0;
    for (size_t i = 0; i < records.size(); ++i) {
      (i < kSampledRecords ? sampled : rest) += records[i].size();
    }
    for (FeatureColumn* column : with_offsets_) {
      for (Buffer* buffer : {&column->values, &column->byte_offsets, &column->step_offsets}) {
        if (buffer->size() > 8) buffer->room(1.15 * buffer->size() * rest / sampled);
      }
    }
  }

  void add_record(Bytes record) {
    record_ = record;
    last_entries_.forget();
    for (Message message(record); message.more();) {
      uint32_t tag = message.tag();
      if (tag == tag_of(kContext)) {
        Bytes map = message.delimited();
        if (!has_order_) learn_order(map);
        map.begin = add_in_order(map);
        skips_many() ? add_few_features(map) : add_features(map);
      } else if (tag == tag_of(kLists) && decoder_.reads_lists_) {
        Bytes map = message.delimited();
        while (map.size()) map.begin = add_any_entry(kLists, map);
      } else {
        message.skip(tag);
      }
    }
    for (FeatureColumn* column : with_offsets_) column->finish_row(row_);
    if (++row_ % FeatureColumn::kStretch) return;
    for (FeatureColumn& column : columns_) column.finish_stretch();
  }

  // Notes the entries of the first map, as far as they are short and start with their keys.
  void learn_order(Bytes map) {
    has_order_ = true;
    if (!map.size()) return;
    first_map_.append(map.begin, std::min<size_t>(map.size(), 1 << 20));
    std::memset(first_map_.room(0), 0, Buffer::kSlack);
    const uint8_t* const map_end = first_map_.data() + first_map_.size();
    for (const uint8_t* at = first_map_.data(); at < map_end;) {
      const ShortEntry entry(at);
      if (!entry.has_short_head() || entry.key.end > entry.end || entry.end > map_end) return;
      int index = decoder_.features_.finder().find(entry.key);
      if (index == KeyTable::kAbsent && decoder_.all_features_) return;
      order_.emplace_back(at, index == KeyTable::kAbsent ? nullptr : &columns_[index]);
      at = entry.end;
    }
  }

  bool skips_many() const {
    return !decoder_.all_features_ && 4 * order_.size() > 5 * columns_.size();
  }

  // Takes entries for as long as they come in the learned order, and returns where they end.
  __attribute__((noinline)) const uint8_t* add_in_order(Bytes map) {
    const size_t row = row_;
    const uint64_t row_bit = uint64_t{1} << row % 64;
    const uint8_t* at = map.begin;
    for (const ExpectedEntry& expected : order_) {
      const uint8_t* end = at + 2 + at[1];
      if (end > map.end || !expected.has_key(at, end)) break;
      FeatureColumn* column = expected.column;
      if (!column) {
        if (!expected.has_one_value(at, end)) break;
      } else if (Bytes run{expected.run(at), end}; !expected.has_one_run(at, end)) {
        break;
      } else if (!add_run(*column, run, row, row_bit)) {
        break;
      }
      at = end;
    }
    return at;
  }

  // The loop for any order. It takes short entries, and leaves all else to `add_any_entry`.
  __attribute__((noinline)) void add_features(Bytes map) {
    const KeyTable::Finder keys = decoder_.features_.finder();
    const size_t row = row_;
    for (const uint8_t* at = map.begin; at < map.end;) {
      const ShortEntry entry(at);
      const bool taken =
          entry.has_short_head() && entry.end <= map.end && add_short(entry, keys, row);
      at = __builtin_expect(taken, true) ? entry.end : add_any_entry(kContext, {at, map.end});
    }
  }

  // The same, where many keys are unwanted. Which ones can't be predicted, so it first lists the
  // entries that may be wanted, without a branch.
  __attribute__((noinline)) void add_few_features(Bytes map) {
    constexpr size_t kMost = 64;
    const KeyTable::Finder keys = decoder_.features_.finder();
    const size_t row = row_;
    for (const uint8_t* at = map.begin; at < map.end;) {
      const uint8_t* listed[kMost];
      size_t count = 0;
      while (count < kMost && at < map.end) {
        const ShortEntry entry(at);
        if (!entry.fits(map.end)) break;
        listed[count] = at;
        count += keys.may_hold(entry.key);
        at = entry.end;
      }
      for (size_t i = 0; i < count; ++i) {
        if (!add_short(ShortEntry(listed[i]), keys, row))
          add_any_entry(kContext, {listed[i], map.end});
      }
      if (count < kMost && at < map.end) at = add_any_entry(kContext, {at, map.end});
    }
  }

  // Takes or skips an entry that has a short head, or declines.
  [[gnu::always_inline]] bool add_short(const ShortEntry& entry, KeyTable::Finder keys,
                                        size_t row) {
    const Bytes run{entry.key.end + kRunHead, entry.end};
    if (run.begin > run.end) return false;
    const int index = keys.find(entry.key);
    if (index == KeyTable::kAbsent) return !decoder_.all_features_ && entry.has_one_value();
    FeatureColumn& column = columns_[index];
    return is_only_run(run, column.empty_run) && add_run(column, run, row, uint64_t{1} << row % 64);
  }

  // Sets a row from the only run of its Feature, or declines.
  [[gnu::always_inline]] bool add_run(FeatureColumn& column, Bytes run, size_t row,
                                      uint64_t row_bit) {
    if (uint64_t value;
        __builtin_expect(column.scalars && column.forms->read<kPext>(run, value), true)) {
      // For a float this also zeroes the next row, which is yet to be written.
      std::memcpy(column.scalars + row * column.width, &value, 8);
    } else if (column.kind == Kind::kBytes && !(column.present & row_bit)) {
      column.append_bytes(run);
    } else if (!add_other_run(column, run, row, row_bit)) {
      return false;
    }
    column.present |= row_bit;
    return true;
  }

  __attribute__((noinline)) static bool add_other_run(FeatureColumn& column, Bytes run, size_t row,
                                                      uint64_t row_bit) {
    if (uint64_t value; column.scalars) {
      if (!read_long_varint(column, run, value)) return false;
      std::memcpy(column.scalars + 8 * row, &value, 8);
      return true;
    }
    if (column.present & row_bit || column.kind == Kind::kNone) return false;
    if (column.kind == Kind::kFloat && run.size() % 4) return false;
    append_run(column, run);
    return true;
  }

  // Negative numbers and 64-bit hashes.
  static bool read_long_varint(const FeatureColumn& column, Bytes run, uint64_t& value) {
    if (column.kind != Kind::kInt64 || run.size() < 9) return false;
    Message message(run);
    value = message.varint();
    return !message.more();
  }

  static void append_run(FeatureColumn& column, Bytes run) {
    if (column.kind == Kind::kBytes) return column.append_bytes(run);
    uint64_t value;
    if (column.forms->read<kPext>(run, value)) {
      std::memcpy(column.values.room(8), &value, 8);
      return column.values.advance(column.width);
    }
    if (column.kind == Kind::kInt64) return append_varints<kPext>(run, column.values);
    column.values.append(run.begin, run.size());
  }

  // Takes the field at the start of `map` and returns where it ends.
  __attribute__((noinline)) const uint8_t* add_any_entry(Scope scope, Bytes map) {
    Message message(map);
    if (uint32_t tag = message.tag(); tag != tag_of(1)) {
      message.skip(tag);
      return message.position();
    }
    Bytes entry = message.delimited(), key = key_of(entry);
    int index = (scope == kLists ? decoder_.lists_ : decoder_.features_).finder().find(key);
    try {
      if (index == KeyTable::kAbsent) {
        refuse_if_lost(scope, entry);
      } else if (scope == kLists) {
        set_steps(columns_[index], entry);
      } else {
        set_feature(columns_[index], entry);
      }
    } catch (Fault& fault) {
      fault.column = index;
      fault.key = text(key);
      if (last_entries_.is_last(record_, scope, entry)) throw;
      if (index != KeyTable::kAbsent) columns_[index].clear_row(row_);
    }
    return entry.end;
  }

  void refuse_if_lost(Scope scope, Bytes entry) const {
    if (scope == kLists && decoder_.all_lists_) throw Fault{Fault::kUnknownList};
    if (scope == kLists || !decoder_.all_features_) return;
    if (trial_) throw Fault{Fault::kUnknownFeature};
    for_each_field(entry, 2, [](Bytes feature) {
      for_each_list(feature, [](Kind, Bytes) { throw Fault{Fault::kUnknownFeature}; });
    });
  }

  // Adds the values of a Feature. `kind` is the kind that it has had so far, since an entry with
  // several values merges them; `start` is where its values begin.
  static void merge_feature(FeatureColumn& column, Bytes feature, int64_t start, Kind& kind) {
    for_each_list(feature, [&](Kind found, Bytes list) {
      if (found != kind && kind != Kind::kNone) column.truncate_values(start);
      kind = found;
      if (kind != column.kind) return;
      for_each_run(kind, list, [&](Bytes run) { append_run(column, run); });
    });
  }

  void set_feature(FeatureColumn& column, Bytes entry) {
    column.clear_row(row_);
    int64_t start = column.value_count();
    Kind kind = Kind::kNone;
    for_each_field(entry, 2, [&](Bytes feature) { merge_feature(column, feature, start, kind); });
    if (kind == Kind::kNone) return;
    if (kind != column.kind) throw Fault{Fault::kWrongKind, int64_t(kind)};
    int64_t count = column.value_count() - start;
    if (column.depth == Depth::kScalar && count != 1) throw Fault{Fault::kNotOneValue, count};
    if (column.scalars) {
      std::memcpy(column.scalars + row_ * column.width, column.values.data(), column.width);
    }
    column.present |= uint64_t{1} << row_ % 64;
  }

  void set_steps(FeatureColumn& column, Bytes entry) {
    column.clear_row(row_);
    for_each_field(entry, 2, [&](Bytes steps) {
      if (column.width) steps.begin = add_single_numbers(column, steps);
      for_each_field(steps, 1, [&](Bytes step) { add_step(column, step); });
    });
    column.present |= uint64_t{1} << row_ % 64;
  }

  // Takes steps of one number, as protobuf writes them, and returns where they end.
  static const uint8_t* add_single_numbers(FeatureColumn& column, Bytes steps) {
    // A step is three tags, each followed by a length, and then the number.
    constexpr size_t kHead = 6;
    constexpr uint64_t kHeadBits = 0xFFFFFFFFFFFF, kEachLength = 0x010001000100;
    const uint64_t empty_head = 0x000A0200040A | uint64_t{tag_of(uint32_t(column.kind))} << 16;
    const size_t most = steps.size() / (kHead + 1), width = column.width;
    uint8_t* values = column.values.room(8 * most);
    int64_t* offsets = column.step_offsets.room<int64_t>(8 * most);
    const int64_t first = column.value_count();
    const uint8_t* at = steps.begin;
    size_t count = 0;
    for (uint64_t value; size_t(steps.end - at) > kHead; ++count) {
      const size_t size = at[kHead - 1];
      const uint8_t* end = at + kHead + size;
      if ((load<uint64_t>(at) & kHeadBits) != empty_head + size * kEachLength || end > steps.end ||
          !column.forms->read<kPext>({at + kHead, end}, value)) {
        break;
      }
      std::memcpy(values + count * width, &value, 8);
      offsets[count] = first + count + 1;
      at = end;
    }
    column.values.advance(count * width);
    column.step_offsets.advance(8 * count);
    return at;
  }

  static void add_step(FeatureColumn& column, Bytes step) {
    uint64_t value;
    if (step.size() < 128 && is_one_run(step.begin, step.size(), column.kind) &&
        column.forms->read<kPext>({step.begin + 4, step.end}, value)) {
      std::memcpy(column.values.room(8), &value, 8);
      column.values.advance(column.width);
    } else {
      add_any_step(column, step);
    }
    column.finish_step();
  }

  __attribute__((noinline)) static void add_any_step(FeatureColumn& column, Bytes step) {
    Kind kind = Kind::kNone;
    merge_feature(column, step, column.value_count(), kind);
    if (kind == Kind::kNone) return column.null_steps.push_back(column.step_count());
    if (kind != column.kind) throw Fault{Fault::kWrongKind, int64_t(kind)};
  }

  const ExampleDecoder& decoder_;
  const bool trial_;
  std::vector<FeatureColumn> columns_;
  std::vector<FeatureColumn*> with_offsets_;
  std::vector<ExpectedEntry> order_;
  Buffer first_map_;  // Holds the keys of `order_`.
  bool has_order_ = false;
  Bytes record_{};
  LastEntries last_entries_;
  size_t row_ = 0;
};

ExampleDecoder::ExampleDecoder(std::vector<WantedFeature> wanted, bool all_features, bool all_lists)
    : wanted_(std::move(wanted)),
      features_(table_of(wanted_, kContext)),
      lists_(table_of(wanted_, kLists)),
      all_features_(all_features),
      all_lists_(all_lists),
      reads_lists_(all_lists) {
  for (const WantedFeature& feature : wanted_) reads_lists_ |= feature.depth == Depth::kSteps;
}

std::vector<Fault> ExampleDecoder::decode(const Records& records, ArrowArray* batch,
                                          bool trial) const {
  if (has_fast_pext()) return Run<true>(*this, records.size(), trial).decode(records, batch);
  return Run<false>(*this, records.size(), trial).decode(records, batch);
}

}  // namespace feedline
