#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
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
#include "records/frame_reader.h"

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
  const auto [batch, found] = unlocked([&] { return decoder.decode(records_of(records), trial); });
  nb::list faults;
  for (const Fault& fault : found) {
    faults.append(nb::make_tuple(fault.record, int(fault.cause), to_python(fault.key), fault.column,
                                 fault.found));
  }
  return nb::make_tuple(batch, faults);
}

std::shared_ptr<ArrowBatch> without_faults(const Decoded& decoded) {
  if (!decoded.faults.empty()) throw Unsound();
  return decoded.batch;
}

// Examples in whole frames, whose checksums are yet to be verified.
struct FramedExamples : LazyBatch {
  FramedExamples(Shared<ExampleDecoder> decoder, RecordArrays frames)
      : decoder(std::move(decoder)), frames(std::move(frames)) {}

  std::shared_ptr<ArrowBatch> decode() override {
    const Records all = records_of(frames);
    const size_t bytes = all.bytes();
    const auto decoding = decoder->start(all.size(), bytes);
    // As many at a time as stay in a near cache, in fours.
    const size_t most = (kCachedBytes * all.size() / (bytes + 1) / 4 + 1) * 4;
    for (size_t first = 0; first < all.size(); first += most) {
      const Records some = all.part(first, most);
      if (!damaged_frames(some).empty()) throw Unsound();
      decoding->add(some.within(kFrameHead, kFrameTail));
    }
    return without_faults(decoding->finish());
  }

  Shared<ExampleDecoder> decoder;
  RecordArrays frames;
};

// Lists of Examples parse as Examples too, with keys that start as fields do.
bool may_be_lists(const Records& records) {
  const auto found = survey_examples(records.part(0, 1), 1);
  return found.empty() || found[0].key[0] == tag_of(1) || found[0].key[0] == tag_of(2);
}

// Examples that are yet to be read.
struct StoredExamples : LazyBatch {
  void find() override {
    for (PieceRule each : passed) passed_rows += reader->pass_over(each);
    range = reader->next(rule);
  }

  std::shared_ptr<ArrowBatch> decode() override {
    const size_t bytes = range.end - range.start;
    std::unique_ptr<Decoding> decoding;
    auto add = [&](const Records& records) {
      if (!decoding) {
        if (is_first && may_be_lists(records)) throw Unsound();
        const size_t expected = 1.05 * records.size() * bytes / (records.bytes() + records.size());
        decoding = decoder->start(std::min(expected, rule.most), bytes);
      }
      decoding->add(records);
    };
    double all = 0, adding = 0;
    timed(all, [&] {
      signs = reader->read(range, rule,
                           [&](const Records& some) { timed(adding, [&] { add(some); }); });
    });
    read_seconds = all - adding;
    const auto batch =
        without_faults((decoding ? std::move(decoding) : decoder->start(0, 0))->finish());
    rows = batch->rows;
    return batch;
  }

  Shared<ExampleDecoder> decoder;
  std::shared_ptr<FrameReader> reader;
  std::vector<PieceRule> passed;  // The pieces before it that are not wanted.
  size_t passed_rows = 0;
  PieceRule rule;
  bool is_first;
  ByteRange range;
  int64_t rows;
  LocalFile::Read signs;
};

// The Examples in some of a file's bytes. Nothing in it needs Python to be freed.
struct ExampleFile {
  std::shared_ptr<StoredExamples> next(size_t most, size_t byte_limit, bool is_last) {
    auto piece = std::make_shared<StoredExamples>();
    piece->decoder = decoder, piece->reader = reader;
    piece->rule = {most, byte_limit, is_last};
    piece->passed = std::exchange(passed, {});
    piece->is_first = !std::exchange(has_begun, true);
    return piece;
  }

  void pass_over(size_t most, size_t byte_limit, size_t pieces) {
    passed.insert(passed.end(), pieces, {most, byte_limit, false});
  }

  Shared<ExampleDecoder> decoder;
  std::shared_ptr<FrameReader> reader;
  std::vector<PieceRule> passed = {};
  bool has_begun = false;
};

void bind_frames(nb::module_& module) {
  module.def("pooled_bytes", [](size_t size) { return to_numpy<uint8_t>(Buffer(size)); });
  module.def("scan_frames", [](Flat<uint8_t> data, size_t most, size_t byte_limit) {
    auto run = [&] { return scan_frames(bytes_of(data), most, byte_limit); };
    FrameScan scan = most == 1 ? run() : unlocked(run);  // One is not worth the wait for the lock.
    return nb::make_tuple(to_numpy<int64_t>(std::move(scan.offsets)), scan.damaged_head,
                          scan.next_length);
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
      .def(nb::new_([](const FeatureTuples& wanted, bool features, bool lists) {
        return std::make_shared<ExampleDecoder>(features_of(wanted), features, lists);
      }))
      .def("decode", decode)
      .def("decode_later",
           [](const ExampleDecoder& self, RecordArrays frames) -> std::shared_ptr<LazyBatch> {
             return std::make_shared<FramedExamples>(self.shared_from_this(), std::move(frames));
           })
      .def("open", [](const ExampleDecoder& self, nb::bytes path, int64_t start, int64_t stop,
                      size_t max_record_size) {
        return ExampleFile{self.shared_from_this(),
                           std::make_shared<FrameReader>(std::string(path.c_str(), path.size()),
                                                         ByteRange{start, stop}, max_record_size)};
      });
  nb::class_<ExampleFile>(module, "ExampleFile")
      .def("next", &ExampleFile::next)
      .def("pass_over", &ExampleFile::pass_over);
  nb::class_<StoredExamples, LazyBatch>(module, "StoredExamples")
      .def("outcome", [](const StoredExamples& self) {
        const LocalFile::Read& file = self.signs;
        return nb::make_tuple(self.passed_rows, self.rows, self.range.start, self.range.end,
                              file.size, file.modified, file.inode, file.changed);
      });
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

// `schema` has a field for each of the places.
nb::tuple split_fields(const RecordArrays& rows, const DialectTuple& dialect,
                       const std::vector<int>& kinds, const std::vector<size_t>& places,
                       const nb::capsule& schema, const Texts& text_nulls,
                       const Texts& other_nulls) {
  const auto& fields = *static_cast<const ArrowSchema*>(schema.data("arrow_schema"));
  const auto types = std::make_shared<std::vector<ArrowType>>(ArrowType(fields).children);
  if (types->size() != places.size()) throw std::invalid_argument("each place needs a field");
  std::vector<WantedField> wanted;
  for (size_t at = 0; at < places.size(); ++at) {
    const bool is_utf8 = std::tolower(fields.children[at]->format[0]) == 'u';
    wanted.push_back({places[at], FieldKind(kinds.at(places[at])), (*types)[at].storage, is_utf8});
  }
  const Records records = records_of(rows);
  SplitRows split = unlocked([&] {
    return split_rows(records, dialect_of(dialect), kinds.size(), wanted, text_nulls, other_nulls);
  });
  return nb::make_tuple(
      to_numpy<int64_t>(std::move(split.counts)),
      std::make_shared<ArrowBatch>(records.size(), types, std::move(split.columns)), split.misfits);
}

void bind_delimited(nb::module_& module) {
  module.def("scan_rows", [](const Flat<uint8_t>& data, const DialectTuple& dialect, size_t most,
                             size_t byte_limit, bool final) {
    return to_numpy<int64_t>(unlocked(
        [&] { return scan_rows(bytes_of(data), dialect_of(dialect), most, byte_limit, final); }));
  });
  module.def("count_breaks", [](const Flat<uint8_t>& text) {
    return unlocked([&] { return count_breaks(bytes_of(text)); });
  });
  module.def("split_rows", split_fields);
}

const Binding binding([](nb::module_& module) {
  module.def("bytes_in_use", Buffer::bytes_in_use);
  module.def("use_portable_kernels", [](bool portable) { portable_only = portable; });
  nb::exception<Unsound>(module, "Unsound");
  bind_frames(module);
  bind_examples(module);
  bind_delimited(module);
});

}  // namespace
}  // namespace feedline
