// Adds the values of one record's feature to its column, from any encoding that protobuf accepts.
#pragma once

#include "records/fault.h"
#include "records/feature_column.h"
#include "records/number_forms.h"

namespace feedline {

template <bool kPext>
struct FeatureValues {
  // `each_value` calls its argument with each value of the entry, which protobuf merges. Returns
  // whether the row is present. Throws `Malformed` or a `Fault`.
  template <class EachValue>
  static bool set_row(FeatureColumn& column, size_t row, EachValue each_value) {
    if (column.depth == Depth::kSteps) {
      each_value([&](Bytes steps) { add_steps(column, steps); });
      return true;
    }
    if (column.scalars) column.values.resize(0);
    const int64_t start = column.value_count();
    Kind kind = Kind::kNone;
    each_value([&](Bytes feature) { merge(column, feature, start, kind); });
    if (kind == Kind::kNone) return false;
    if (kind != column.kind) throw Fault{Fault::kWrongKind, int64_t(kind)};
    const int64_t count = column.value_count() - start;
    if (column.depth == Depth::kScalar && count != 1) throw Fault{Fault::kNotOneValue, count};
    if (column.scalars) {
      std::memcpy(column.scalars + row * column.width, column.values.data(), column.width);
    }
    return true;
  }

 private:
  // `kind` is the kind that the Feature has had so far, and `start` is where its values begin.
  static void merge(FeatureColumn& column, Bytes feature, int64_t start, Kind& kind) {
    for_each_list(feature, [&](Kind found, Bytes list) {
      if (found != kind && kind != Kind::kNone) column.truncate_values(start);
      kind = found;
      if (kind != column.kind) return;
      for_each_run(kind, list, [&](Bytes run) {
        if (kind == Kind::kBytes) return column.append_bytes(run);
        if (kind == Kind::kInt64) return append_varints<kPext>(run, column.values);
        column.values.append(run.begin, run.size());
      });
    });
  }

  static void add_steps(FeatureColumn& column, Bytes steps) {
    while (true) {
      if (column.kind == Kind::kFloat) steps.begin = add_single_numbers<uint32_t>(column, steps);
      if (column.kind == Kind::kInt64) steps.begin = add_single_numbers<uint64_t>(column, steps);
      if (!steps.size()) return;
      Message message(steps);
      const uint32_t tag = message.tag();
      tag == tag_of(1) ? add_step(column, message.delimited()) : message.skip(tag);
      steps.begin = message.position();
    }
  }

  static void add_step(FeatureColumn& column, Bytes step) {
    Kind kind = Kind::kNone;
    merge(column, step, column.value_count(), kind);
    if (kind == Kind::kNone) column.null_steps.push_back(column.step_count());
    if (kind != Kind::kNone && kind != column.kind) throw Fault{Fault::kWrongKind, int64_t(kind)};
    column.finish_step();
  }

  // Takes steps of one number, as protobuf writes them, and returns where they end.
  template <class Word>
  static const uint8_t* add_single_numbers(FeatureColumn& column, Bytes steps) {
    Word* const values = column.values.room<Word>(sizeof(Word) * (steps.size() / kRunHead));
    const uint8_t* at = steps.begin;
    size_t count = 0;
    while (true) {
      const size_t size = sizeof(Word) == 4 ? kRunHead + 4 : 2 + at[1];
      if (size > size_t(steps.end - at) || at[0] != tag_of(1)) break;
      if (!read_number<kPext>(at, values[count])) break;
      at += size, ++count;
    }
    column.values.advance(count * sizeof(Word));
    column.step_offsets.add_singles(count);
    return at;
  }
};

}  // namespace feedline
