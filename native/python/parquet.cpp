#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "parquet/parquet_footer.h"
#include "python/bindings.h"

namespace feedline {
namespace {

const Binding binding([](nb::module_& module) {
  module.def("parse_parquet_footer", [](const nb::bytes& stored) {
    const auto* begin = static_cast<const uint8_t*>(stored.data());
    const Bytes bytes{begin, begin + stored.size()};
    try {
      auto footer = unlocked([&] { return parse_parquet_footer(bytes); });
      return std::pair(std::move(footer.decoded_sizes), std::move(footer.encrypted_leaves));
    } catch (const Malformed&) {
      throw nb::value_error("its footer is malformed");
    }
  });
});

}  // namespace
}  // namespace feedline
