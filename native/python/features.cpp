#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "core/arrow_export.h"
#include "features/delimited_values.h"
#include "features/id_encoder.h"
#include "features/number_encoder.h"
#include "features/term_measures.h"
#include "python/bindings.h"

namespace feedline {
namespace {

using Encoder = std::variant<std::shared_ptr<IdEncoder>, std::shared_ptr<NumberEncoder>>;
// The capsules of a record batch's schema and of its array.
using Exported = std::pair<nb::capsule, nb::capsule>;

// Makes the columns of many features in one call, each from one column of one of the batches.
struct EncodingJobs {
  struct Job {
    Encoder encoder;
    size_t batch;
    int64_t column;
    Shape shape;
  };
  std::vector<Job> jobs;

  // Returns the capsule of a record batch, or (job, row, cause, what was found). A batch of one
  // row is encoded once and repeated.
  nb::object run(const std::vector<Exported>& exported, int64_t count) const {
    std::vector<std::pair<const ArrowSchema*, const ArrowArray*>> batches;
    for (const auto& [schema, array] : exported) {
      batches.emplace_back(static_cast<ArrowSchema*>(schema.data("arrow_schema")),
                           static_cast<ArrowArray*>(array.data("arrow_array")));
    }
    auto [result, capsule] = new_arrow_array();
    size_t done = 0;
    try {
      nb::gil_scoped_release released;
      start_array(result, count, 0, jobs.size(), Buffer());
      for (const Job& job : jobs) {
        const auto [schema, array] = batches.at(job.batch);
        const Rows rows(*schema, *array, job.column);
        if (rows.size() != count && rows.size() != 1) throw std::invalid_argument("wrong length");
        Encoded encoded = std::visit(
            [&](const auto& kind) { return kind->encode(rows, job.shape); }, job.encoder);
        if (rows.size() != count) encoded = encoded.repeated(count);
        std::move(encoded).export_to(result->children[done++]);
      }
    } catch (const Unencodable& fault) {
      const nb::bytes found(fault.found.data(), fault.found.size());
      return nb::make_tuple(done, fault.row, fault.cause, found);
    }
    return std::move(capsule);
  }
};

void expect_splits(const Flat<int64_t>& splits, size_t lists, size_t values) {
  const int64_t *begin = splits.data(), *end = begin + splits.size();
  if (splits.size() != lists + 1 || *begin < 0 || size_t(end[-1]) > values ||
      !std::is_sorted(begin, end)) {
    throw std::invalid_argument("splits don't fit their values");
  }
}

auto measure_terms(const std::string& name, Flat<int64_t> query_splits, Flat<int32_t> queries,
                   Flat<int64_t> title_splits, Flat<int32_t> titles) {
  const TermMeasure measure = term_measure(name);
  const size_t rows = std::max<size_t>(query_splits.size(), 1) - 1;
  expect_splits(query_splits, rows, queries.size());
  expect_splits(title_splits, rows, titles.size());
  Buffer results(rows * sizeof(double));
  {
    nb::gil_scoped_release released;
    for (size_t row = 0; row < rows; ++row) {
      results.data<double>()[row] =
          measure({queries.data() + query_splits(row), queries.data() + query_splits(row + 1)},
                  {titles.data() + title_splits(row), titles.data() + title_splits(row + 1)});
    }
  }
  return to_numpy<double>(std::move(results));
}

using TextParts = std::pair<Flat<int64_t>, Flat<uint8_t>>;

TextArray texts_of(const TextParts& parts) {
  const auto& [offsets, bytes] = parts;
  const size_t count = std::max<size_t>(offsets.size(), 1) - 1;
  expect_splits(offsets, count, bytes.size());
  const char* data = bytes.size() ? reinterpret_cast<const char*>(bytes.data()) : "";
  return {offsets.data(), data, int64_t(count)};
}

std::string_view separator_of(const nb::bytes& separator) {
  if (!separator.size()) throw std::invalid_argument("the separator is empty");
  return {separator.c_str(), separator.size()};
}

nb::tuple to_python(TextBuffers& texts) {
  return nb::make_tuple(to_numpy<int64_t>(std::move(texts.offsets)),
                        to_numpy<uint8_t>(std::move(texts.bytes)));
}

void bind_texts(nb::module_& module) {
  module.def("split_texts", [](const TextParts& texts, nb::bytes separator) {
    const auto between = separator_of(separator);
    TextBuffers parts;
    Buffer splits = unlocked([&] { return split_texts(texts_of(texts), between, parts); });
    return nb::make_tuple(to_numpy<int64_t>(std::move(splits)), to_python(parts));
  });
  module.def("halve_texts", [](const TextParts& texts, nb::bytes separator, bool at_last) {
    const auto between = separator_of(separator);
    TextBuffers keys, values;
    Buffer halved =
        unlocked([&] { return halve_texts(texts_of(texts), between, at_last, keys, values); });
    return nb::make_tuple(to_numpy<bool>(std::move(halved)), to_python(keys), to_python(values));
  });
  module.def("find_keys", [](const TextParts& wanted, Flat<int64_t> maps, const TextParts& entries,
                             Flat<int64_t> splits) {
    return to_numpy<int64_t>(unlocked([&] {
      const TextArray keys = texts_of(wanted), held = texts_of(entries);
      const size_t count = std::max<size_t>(splits.size(), 1) - 1;
      expect_splits(splits, count, held.size);
      if (int64_t(maps.size()) != keys.size ||
          std::any_of(maps.data(), maps.data() + keys.size,
                      [&](size_t map) { return map >= count; })) {
        throw std::invalid_argument("each key needs one of the maps");
      }
      return find_keys(keys, maps.data(), held, splits.data());
    }));
  });
}

void bind_encoders(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<WordTable>(module, "WordTable")
      .def("__init__", [](WordTable* self, const TextParts& parts, Flat<int64_t> ids) {
        nb::gil_scoped_release released;
        const TextArray words = texts_of(parts);
        if (int64_t(ids.size()) != words.size) throw std::invalid_argument("one id a word");
        new (self) WordTable(words.bytes, words.offsets, ids.data(), words.size);
      });
  nb::class_<IdEncoder>(module, "IdEncoder")
      .def(
          "__init__",
          [](IdEncoder* self, std::shared_ptr<WordTable> words, int rule, int64_t first,
             int64_t count, std::optional<int64_t> out_of_range, bool hex, nb::bytes separator,
             bool keep_empty, std::optional<int64_t> missing, std::vector<int64_t> defaults) {
            if (count < 1) throw std::invalid_argument("the count must be positive");
            const std::string between(separator.c_str(), separator.size());
            new (self) IdEncoder{words, IdRule(rule), first,      count,   out_of_range,
                                 hex,   between,      keep_empty, missing, defaults};
          },
          "words"_a.none(), "rule"_a, "first"_a, "count"_a, "out_of_range"_a.none(), "hex"_a,
          "separator"_a, "keep_empty"_a, "missing"_a.none(), "defaults"_a);
  nb::class_<NumberEncoder>(module, "NumberEncoder")
      .def(
          "__init__",
          [](NumberEncoder* self, std::optional<double> fill, double low, double high, int rule,
             double a, double b, std::vector<float> defaults,
             std::optional<std::vector<float>> boundaries) {
            new (self) NumberEncoder{fill, low, high, NumberRule(rule), a, b, defaults, boundaries};
          },
          "fill"_a.none(), "low"_a, "high"_a, "rule"_a, "a"_a, "b"_a, "defaults"_a,
          "boundaries"_a.none());
  nb::class_<EncodingJobs>(module, "EncodingJobs")
      .def(nb::init<>())
      .def(
          "add",
          [](EncodingJobs& self, Encoder encoder, size_t batch, int64_t column, Shape shape) {
            self.jobs.push_back({encoder, batch, column, shape});
          },
          "encoder"_a, "batch"_a, "column"_a, "shape"_a.none())
      .def("run", &EncodingJobs::run);
}

const Binding binding([](nb::module_& module) {
  bind_encoders(module);
  bind_texts(module);
  module.def("measure_terms", measure_terms);
});

}  // namespace
}  // namespace feedline
