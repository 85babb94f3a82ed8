#include "core/permutation.h"
#include "python/bindings.h"

namespace feedline {
namespace {

const Binding binding([](nb::module_& module) {
  module.def("permutation", [](size_t count, uint64_t key) {
    return to_numpy<int64_t>(unlocked([&] { return permutation(count, key); }));
  });
});

}  // namespace
}  // namespace feedline
