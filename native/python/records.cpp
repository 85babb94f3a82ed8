#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "core/hashes.h"
#include "csv/delimited.h"
#include "python/bindings.h"
#include "records/example_decoder.h"
#include "records/example_encoder.h"
#include "records/example_lists.h"
#include "records/example_survey.h"
#include "records/frames.h"

namespace feedline {
namespace {

using RecordArrays = std::tuple<Flat<uint8_t>, Flat<int64_t>, Flat<int64_t>>;
using FeatureTuples = std::vector<std::tuple<std::string, int, int>>;

Bytes bytes_of(const Flat<uint8_t>& data) { return {data.data(), data.data() + data.size()}; }

Records records_of(const RecordArrays& arrays) {
  const auto& [data, starts, stops] = arrays;
  if (starts.size() != stops.size()) throw std::invalid_argument("starts and stops differ in size");
  return {bytes_of(data), starts.data(), stops.data(), starts.size()};
}

std::vector<WantedFeature> features_of(const FeatureTuples& tuples) {
  std::vector<WantedFeature> features;
  for (const auto& [key, kind, depth] : tuples) features.push_back({key, Kind(kind), Depth(depth)});
  return features;
}

nb::tuple to_python(WrittenRecords records) {
  return nb::make_tuple(to_numpy<uint8_t>(std::move(records.data)),
                        to_numpy<int64_t>(std::move(records.offsets)));
}

nb::bytes to_python(const std::string& key) { return nb::bytes(key.data(), key.size()); }

nb::tuple decode(const ExampleDecoder& decoder, const RecordArrays& records, bool trial) {
  std::vector<Fault> found;
  const auto batch = unlocked([&] {
    DraftBatch draft;
    found = decoder.decode(records_of(records), &draft.array, trial);
    return draft.finish();
  });
  nb::list faults;
  for (const Fault& fault : found) {
    faults.append(nb::make_tuple(fault.record, int(fault.cause), to_python(fault.key), fault.column,
                                 fault.found));
  }
  return nb::make_tuple(batch, faults);
}

// Takes whole frames, whose checksums it verifies.
LazyBatch decode_later(const ExampleDecoder& decoder, const RecordArrays& arrays) {
  return {[&decoder, arrays] {
    const auto& [data, starts, stops] = arrays;
    if (!damaged_frames(records_of(arrays)).empty()) throw Unsound();
    std::vector<int64_t> firsts(starts.size()), ends(starts.size());
    for (size_t i = 0; i < firsts.size(); ++i) {
      firsts[i] = starts(i) + kFrameHead, ends[i] = stops(i) - kFrameTail;
    }
    DraftBatch draft;
    const Records records(bytes_of(data), firsts.data(), ends.data(), firsts.size());
    if (!decoder.decode(records, &draft.array).empty()) throw Unsound();
    return draft.finish();
  }};
}

void bind_frames(nb::module_& module) {
  module.def("pooled_bytes", [](size_t size) { return to_numpy<uint8_t>(Buffer(size)); });
  auto found = [](FrameSearch& search) {
    if (!search.found) unlocked([&] { search.run(); });
    FrameScan scan = *std::exchange(search.found, std::nullopt);
    return nb::make_tuple(to_numpy<int64_t>(std::move(scan.offsets)), scan.damaged_head,
                          scan.next_length);
  };
  nb::class_<FrameSearch>(module, "FrameSearch")
      .def(nb::init<Flat<uint8_t>, size_t, size_t>())
      .def("found", found);
  module.def("scan_frames", [=](Flat<uint8_t> data, size_t most, size_t byte_limit) {
    FrameSearch search{data, most, byte_limit};
    if (most == 1) search.run();  // Not worth the wait for the interpreter's lock.
    return found(search);
  });
  module.def("damaged_frames", [](const RecordArrays& frames) {
    return unlocked([&] { return damaged_frames(records_of(frames)); });
  });
  module.def("fingerprints", [](const RecordArrays& arrays) {
    return to_numpy<uint64_t>(unlocked([records = records_of(arrays)] {
      Buffer hashes;
      for (size_t i = 0; i < records.size(); ++i) hashes.push(fingerprint64(text(records[i])));
      return hashes;
    }));
  });
  module.def("frame_records", [](const RecordArrays& records) {
    return to_numpy<uint8_t>(unlocked([&] { return frame_records(records_of(records)); }));
  });
}

void bind_examples(nb::module_& module) {
  nb::class_<ExampleDecoder>(module, "ExampleDecoder")
      .def("__init__",
           [](ExampleDecoder* self, const FeatureTuples& wanted, bool features, bool lists) {
             new (self) ExampleDecoder(features_of(wanted), features, lists);
           })
      .def("decode", decode)
      .def("decode_later", decode_later, nb::keep_alive<0, 1>());
  module.def("survey_examples", [](const RecordArrays& records, size_t most_keys) {
    nb::list found;
    auto survey = [&] { return survey_examples(records_of(records), most_keys); };
    for (const auto& feature : unlocked(survey)) {
      found.append(nb::make_tuple(to_python(feature.key), feature.scope == kLists,
                                  feature.records_by_kind, feature.records_not_scalar));
    }
    return found;
  });
  module.def("split_example_lists", [](const RecordArrays& records) {
    SplitLists split = unlocked([&] { return split_example_lists(records_of(records)); });
    return nb::make_tuple(to_python(std::move(split.contexts)),
                          to_python(std::move(split.examples)),
                          to_numpy<int64_t>(std::move(split.list_offsets)), split.malformed);
  });
  module.def("encode_examples", [](nb::capsule capsule, const FeatureTuples& features) {
    const auto& batch = *static_cast<const ArrowArray*>(capsule.data("arrow_array"));
    return to_python(unlocked([&] { return encode_examples(batch, features_of(features)); }));
  });
}

using DialectTuple = std::tuple<std::string, bool, bool, bool, char>;
using Texts = std::vector<std::string>;

Dialect dialect_of(const DialectTuple& tuple) {
  const auto& [delimiter, quotes, trims, keeps_empty, escape] = tuple;
  if (delimiter.empty()) throw std::invalid_argument("the delimiter is empty");
  return {delimiter, quotes, trims, keeps_empty, uint8_t(escape)};
}

void bind_delimited(nb::module_& module) {
  module.def("scan_rows", [](const Flat<uint8_t>& data, const DialectTuple& dialect, size_t most,
                             size_t byte_limit, bool final) {
    return to_numpy<int64_t>(unlocked(
        [&] { return scan_rows(bytes_of(data), dialect_of(dialect), most, byte_limit, final); }));
  });
  module.def("split_rows", [](const RecordArrays& rows, const DialectTuple& dialect,
                              const std::vector<int>& numbers, const Texts& text_nulls,
                              const Texts& other_nulls) {
    std::vector<FieldKind> kinds;
    for (int number : numbers) kinds.push_back(FieldKind(number));
    SplitRows split = unlocked([&] {
      return split_rows(records_of(rows), dialect_of(dialect), kinds, text_nulls, other_nulls);
    });
    nb::list columns;
    for (FieldColumn& column : split.columns) {
      columns.append(nb::make_tuple(to_numpy<uint8_t>(std::move(column.states)),
                                    to_numpy<int64_t>(std::move(column.values)),
                                    to_numpy<uint8_t>(std::move(column.text))));
    }
    return nb::make_tuple(to_numpy<int64_t>(std::move(split.counts)), columns);
  });
}

const Binding binding([](nb::module_& module) {
  module.def("bytes_in_use", Buffer::bytes_in_use);
  module.def("use_portable_kernels", [](bool portable) { portable_only = portable; });
  bind_frames(module);
  bind_examples(module);
  bind_delimited(module);
});

}  // namespace
}  // namespace feedline
