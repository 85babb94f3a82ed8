#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/vector.h>

#include "parquet/parquet_footer.h"
#include "python/bindings.h"

namespace feedline {
namespace {

template <class Parse>
auto parsed(const nb::bytes& stored, Parse parse) {
  const auto* begin = static_cast<const uint8_t*>(stored.data());
  try {
    return unlocked([&, bytes = Bytes{begin, begin + stored.size()}] { return parse(bytes); });
  } catch (const Malformed&) {
    throw nb::value_error("its footer is malformed");
  }
}

nb::object to_python(const std::optional<std::string>& bound) {
  return bound ? nb::object(nb::bytes(bound->data(), bound->size())) : nb::none();
}

const Binding binding([](nb::module_& module) {
  module.def("parse_parquet_footer", [](const nb::bytes& stored) {
    ParquetFooter footer = parsed(stored, parse_parquet_footer);
    return std::pair(std::move(footer.decoded_sizes), std::move(footer.encrypted_leaves));
  });
  module.def("parse_parquet_bounds", [](const nb::bytes& stored, const std::set<int64_t>& leaves) {
    nb::list found;
    for (const ChunkBounds& one :
         parsed(stored, [&](Bytes bytes) { return parse_parquet_bounds(bytes, leaves); })) {
      found.append(nb::make_tuple(one.row_group, one.leaf, one.physical_type, to_python(one.least),
                                  to_python(one.most), one.nulls));
    }
    return found;
  });
});

}  // namespace
}  // namespace feedline
