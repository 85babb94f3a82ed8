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

// What an array's memory belongs to. A capsule would take twice as long to make and to free.
struct Owner {
  PyObject head;
  alignas(Shared<void>) char memory[sizeof(Shared<void>)];
};
PyTypeObject* owner_type;

void free_owner(PyObject* owner) {
  std::destroy_at(reinterpret_cast<Shared<void>*>(reinterpret_cast<Owner*>(owner)->memory));
  PyObject_Free(owner);
  Py_DECREF(owner_type);
}

const Binding binding([](nb::module_&) {
  const nb::module_ core = nb::module_::import_("numpy._core._multiarray_umath");
  table = static_cast<void**>(nb::capsule(core.attr("_ARRAY_API")).data());
  PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void*>(free_owner)}, {}};
  PyType_Spec spec{"feedline._native.Owner", sizeof(Owner), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots};
  owner_type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
  if (!owner_type) throw nb::python_error();
  for (const char* name : {"?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"}) {
    types.push_back(nb::module_::import_("numpy").attr("dtype")(name).release());
  }
});

}  // namespace

nb::handle numpy_type(Storage of_numbers) { return types.at(size_t(of_numbers)); }

nb::object numpy_array(Shared<void> memory, nb::handle dtype, const std::vector<intptr_t>& shape) {
  const void* const data = memory.get();
  Owner* const made = PyObject_New(Owner, owner_type);
  if (!made) throw nb::python_error();
  new (made->memory) Shared<void>(std::move(memory));
  nb::object owner = nb::steal(&made->head);
  // Both calls take over the reference that they are given.
  const nb::object array = nb::steal(reinterpret_cast<NewFromDescr*>(table[kNewFromDescr])(
      table[kArrayType], dtype.inc_ref().ptr(), shape.size(), shape.data(), nullptr, data,
      kContiguousAndWritable, nullptr));
  const auto set_base = reinterpret_cast<SetBaseObject*>(table[kSetBaseObject]);
  if (!array || set_base(array.ptr(), owner.release().ptr())) throw nb::python_error();
  return array;
}

}  // namespace feedline
