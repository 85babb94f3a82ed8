// Arrays of row numbers. NumPy gives up the interpreter's lock for each of these, and beside a
// busy trainer it takes a thousand times as long to get it back as to do the work.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "core/permutation.h"
#include "python/bindings.h"

namespace feedline {
namespace {

template <class Function>
auto made_of(size_t count, Function function) {
  Buffer made(count * sizeof(int64_t));
  for (size_t i = 0; i < count; ++i) made.data<int64_t>()[i] = function(i);
  return to_numpy<int64_t>(std::move(made));
}

const Binding binding([](nb::module_& module) {
  module.def("permutation", [](size_t count, uint64_t key) {
    return to_numpy<int64_t>(unlocked([=] { return permutation(count, key); }));
  });
  module.def("counting", [](int64_t first, size_t count) {
    return made_of(count, [=](int64_t i) { return first + i; });
  });
  module.def("shifted", [](Flat<int64_t> numbers, int64_t by) {
    return made_of(numbers.size(), [=, at = numbers.data()](size_t i) { return at[i] + by; });
  });
  // Each part is shifted by the number beside it.
  module.def("joined", [](const std::vector<std::pair<Flat<int64_t>, int64_t>>& parts) {
    size_t count = 0;
    for (const auto& part : parts) count += part.first.size();
    Buffer all(count * sizeof(int64_t));
    int64_t* out = all.data<int64_t>();
    for (const auto& [numbers, by] : parts) {
      out = std::transform(numbers.data(), numbers.data() + numbers.size(), out,
                           [by = by](int64_t number) { return number + by; });
    }
    return to_numpy<int64_t>(std::move(all));
  });
  module.def("picked", [](Flat<int64_t> numbers, Flat<int64_t> positions) {
    return made_of(positions.size(), [&](size_t i) {
      if (size_t(positions(i)) >= numbers.size()) throw std::out_of_range("no such position");
      return numbers(positions(i));
    });
  });
});

}  // namespace
}  // namespace feedline
