#include "python/numpy.h"

#include "python/bindings.h"

namespace feedline {
namespace {

// NumPy never moves an entry of its table of functions, so building needs none of its headers.
void** table;
constexpr size_t kArrayType = 2, kNewFromDescr = 94, kSetBaseObject = 282;
constexpr int kContiguousAndWritable = 0x0001 | 0x0400;
using NewFromDescr = PyObject*(void*, PyObject*, int, const intptr_t*, const intptr_t*, const void*,
                               int, PyObject*);
using SetBaseObject = int(PyObject*, PyObject*);

std::vector<nb::handle> types;

const Binding binding([](nb::module_&) {
  const nb::module_ core = nb::module_::import_("numpy._core._multiarray_umath");
  table = static_cast<void**>(nb::capsule(core.attr("_ARRAY_API")).data());
  for (const char* name : {"?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"}) {
    types.push_back(nb::module_::import_("numpy").attr("dtype")(name).release());
  }
});

}  // namespace

nb::handle numpy_type(Storage of_numbers) { return types.at(size_t(of_numbers)); }

nb::object numpy_array(Shared<void> memory, nb::handle dtype, const std::vector<intptr_t>& shape) {
  const void* const data = memory.get();
  nb::capsule owner(new Shared<void>(std::move(memory)),
                    [](void* held) noexcept { delete static_cast<Shared<void>*>(held); });
  // Both calls take over the reference that they are given.
  const nb::object array = nb::steal(reinterpret_cast<NewFromDescr*>(table[kNewFromDescr])(
      table[kArrayType], dtype.inc_ref().ptr(), shape.size(), shape.data(), nullptr, data,
      kContiguousAndWritable, nullptr));
  const auto set_base = reinterpret_cast<SetBaseObject*>(table[kSetBaseObject]);
  if (!array || set_base(array.ptr(), owner.release().ptr())) throw nb::python_error();
  return array;
}

}  // namespace feedline
