#include <vector>

#include "python/bindings.h"

namespace feedline {

static std::vector<void (*)(nb::module_&)>& bindings() {
  static std::vector<void (*)(nb::module_&)> all;
  return all;
}

Binding::Binding(void (*bind)(nb::module_&), bool has_base_classes) {
  bindings().insert(has_base_classes ? bindings().begin() : bindings().end(), bind);
}

}  // namespace feedline

NB_MODULE(_native, module) {
  // Objects that threads or frameworks still hold at exit are no leak worth a warning.
  nanobind::set_leak_warnings(false);
  for (auto bind : feedline::bindings()) bind(module);
}
