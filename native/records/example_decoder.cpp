#include "records/example_decoder.h"

#include "records/last_entries.h"
#include "records/tile.h"

namespace feedline {
namespace {

bool is_feature_list(const WantedFeature& feature) { return feature.depth == Depth::kSteps; }

KeyTable table_of(const std::vector<WantedFeature>& wanted, Scope scope) {
  std::vector<std::pair<std::string, int>> keys;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (is_feature_list(wanted[i]) == (scope == kLists)) keys.push_back({wanted[i].key, i});
  }
  return KeyTable(std::move(keys), wanted.size());
}

std::vector<FeatureColumn> columns_for(const std::vector<WantedFeature>& features, size_t rows) {
  std::vector<FeatureColumn> columns;
  columns.reserve(features.size());
  for (const WantedFeature& wanted : features)
    columns.emplace_back(wanted.kind, wanted.depth, rows);
  return columns;
}

}  // namespace

// The state of one call of `decode`. Plain records go a tile at a time. If anything is odd about
// a tile, its records are decoded again one by one, which alone decides what is a fault.
template <bool kPext>
class ExampleDecoder::Run : public Decoding {
 public:
  Run(const ExampleDecoder& decoder, size_t rows, size_t bytes, bool trial)
      : keys_(decoder.keys_),
        types_(decoder.types_),
        trial_(trial),
        locator_(keys_),
        columns_(columns_for(decoder.wanted_, rows)),
        tile_rows_(rows_for_a_tile(bytes / std::max<size_t>(rows, 1), keys_.count)),
        tile_(columns_, tile_rows_),
        room_for_rows_(rows),
        expected_bytes_(bytes) {
    for (FeatureColumn& column : columns_) {
      if (!column.scalars) with_offsets_.push_back(&column);
    }
  }

  void add(const Records& records) override {
    if (row_ + records.size() > room_for_rows_) {
      room_for_rows_ = (row_ + records.size()) * 3 / 2;
      for (FeatureColumn& column : columns_) column.reserve_rows(room_for_rows_);
    }
    for (size_t next = 0; next < records.size() && (!trial_ || faults_.empty());) {
      const size_t most = std::min(tile_rows_ ? tile_rows_ : kStretch, kStretch - row_ % kStretch);
      const Records some = records.part(next, most);
      const size_t first_row = row_;
      if (!tile_rows_ || !add_tile(some)) add_singly(some);
      next += some.size();
      if (first_row < kStretch) sampled_bytes_ += some.bytes();
      if (row_ == first_row || row_ % kStretch) continue;
      for (FeatureColumn& column : columns_) column.finish_stretch();
      if (row_ == kStretch) reserve_for_the_rest();
    }
  }

  Decoded finish() override {
    for (FeatureColumn& column : columns_) column.finish_stretch();
    std::vector<Column> finished;
    finished.reserve(columns_.size());
    for (FeatureColumn& column : columns_) finished.push_back(std::move(column).finish(row_));
    return {std::make_shared<ArrowBatch>(row_, types_, std::move(finished)), std::move(faults_)};
  }

 private:
  static constexpr size_t kStretch = FeatureColumn::kStretch;

  // As many as stay in a near cache. None where most cells would be absent, or too many.
  static size_t rows_for_a_tile(size_t row_bytes, size_t columns) {
    constexpr size_t kCacheBytes = 512 << 10, kFewColumns = 256;
    if (columns > kFewColumns && columns > row_bytes / 2) return 0;
    size_t rows = kStretch;
    while (rows > 8 && rows * (row_bytes + columns * sizeof(Cell)) > kCacheBytes) rows /= 2;
    return rows;
  }

  // Growing by doubling would copy every list's values once more.
  void reserve_for_the_rest() {
    const double times =
        1.2 * (expected_bytes_ - std::min(sampled_bytes_, expected_bytes_)) / (sampled_bytes_ + 1);
    for (FeatureColumn* column : with_offsets_) {
      for (Buffer* buffer : {&column->values, &column->byte_offsets}) {
        if (buffer->size() > 8) buffer->room(times * buffer->size() + 8192);
      }
    }
  }

  bool add_tile(const Records& records) {
    try {
      size_t entries = 0;
      for (size_t i = 0; i < records.size(); ++i) {
        if (records.is_large()) records.prefetch(i + 2);
        entries += locator_.locate(records.padded(i, scratch_[i]), tile_.emptied_row(i));
      }
      if (tile_.add_to(columns_, row_, records.size()) == entries) {
        row_ += records.size();
        return true;
      }
    } catch (const Malformed&) {
    } catch (const Fault&) {
    }
    for (FeatureColumn& column : columns_) column.truncate_rows(row_);
    return false;
  }

  void add_singly(const Records& records) {
    for (FeatureColumn& column : columns_) column.zero_scalars(row_, records.size());
    auto leave_out = [&](Fault fault) {
      fault.record = row_ + faults_.size();
      faults_.push_back(std::move(fault));
      for (FeatureColumn& column : columns_) clear_row(column);
    };
    for (size_t i = 0; i < records.size() && (!trial_ || faults_.empty()); ++i) {
      try {
        add_record(records.padded(i, scratch_[0]));
      } catch (const Malformed&) {
        leave_out({Fault::kMalformed});
      } catch (const Fault& fault) {
        leave_out(fault);
      }
    }
  }

  void clear_row(FeatureColumn& column) const {
    column.truncate_rows(row_);
    column.zero_scalars(row_, 1);
  }

  void add_record(Bytes record) {
    last_entries_.forget();
    for (Message message(record); message.more();) {
      const uint32_t tag = message.tag();
      if (tag == tag_of(kContext) || (tag == tag_of(kLists) && keys_.reads_lists)) {
        for_each_field(message.delimited(), 1,
                       [&](Bytes entry) { add_entry(record, Scope(tag >> 3), entry); });
      } else {
        message.skip(tag);
      }
    }
    for (FeatureColumn* column : with_offsets_) column->finish_row(row_);
    ++row_;
  }

  void add_entry(Bytes record, Scope scope, Bytes entry) {
    const Bytes key = key_of(entry);
    const size_t number = (scope == kLists ? keys_.lists : keys_.features).find(key);
    FeatureColumn* const column = number < keys_.count ? &columns_[number] : nullptr;
    try {
      if (!column) return refuse_if_lost(scope, entry);
      clear_row(*column);
      auto each_value = [&](auto visit) { for_each_field(entry, 2, visit); };
      const uint64_t present = FeatureValues<kPext>::set_row(*column, row_, each_value);
      column->present |= present << row_ % kStretch;
    } catch (Fault& fault) {
      fault.column = column ? number : -1;
      fault.key = text(key);
      if (last_entries_.is_last(record, scope, entry)) throw;
      if (column) clear_row(*column);
    }
  }

  void refuse_if_lost(Scope scope, Bytes entry) const {
    if (scope == kLists && keys_.all_lists) throw Fault{Fault::kUnknownList};
    if (scope == kLists || !keys_.all_features) return;
    if (trial_) throw Fault{Fault::kUnknownFeature};
    for_each_field(entry, 2, [](Bytes feature) {
      for_each_list(feature, [](Kind, Bytes) { throw Fault{Fault::kUnknownFeature}; });
    });
  }

  const WantedKeys& keys_;
  const Shared<std::vector<ArrowType>>& types_;
  const bool trial_;
  Locator locator_;
  std::vector<FeatureColumn> columns_;
  const size_t tile_rows_;
  Tile<kPext> tile_;
  std::vector<FeatureColumn*> with_offsets_;
  Buffer scratch_[kStretch];
  LastEntries last_entries_;
  std::vector<Fault> faults_;
  size_t row_ = 0, room_for_rows_, expected_bytes_, sampled_bytes_ = 0;
};

ExampleDecoder::ExampleDecoder(std::vector<WantedFeature> wanted, bool all_features, bool all_lists)
    : wanted_(std::move(wanted)),
      keys_{table_of(wanted_, kContext),
            table_of(wanted_, kLists),
            wanted_.size(),
            all_features,
            all_lists,
            all_lists || std::any_of(wanted_.begin(), wanted_.end(), is_feature_list)} {
  const auto types = std::make_shared<std::vector<ArrowType>>();
  for (const WantedFeature& feature : wanted_)
    types->push_back(arrow_type(feature.kind, feature.depth));
  types_ = types;
}

Decoded ExampleDecoder::decode(const Records& records, bool trial) const {
  const std::unique_ptr<Decoding> decoding = start(records.size(), records.bytes(), trial);
  decoding->add(records);
  return decoding->finish();
}

std::unique_ptr<Decoding> ExampleDecoder::start(size_t rows, size_t bytes, bool trial) const {
#if defined(__x86_64__)
  if (has_fast_pext()) return std::make_unique<Run<true>>(*this, rows, bytes, trial);
#endif
  return std::make_unique<Run<false>>(*this, rows, bytes, trial);
}

}  // namespace feedline
