#include "python/bindings.h"
#include "storage/local_file.h"

namespace feedline {
namespace {

using Writable = nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

const Binding binding([](nb::module_& module) {
  nb::class_<LocalFile>(module, "LocalFile")
      .def("__init__", [](LocalFile* self,
                          nb::bytes path) { new (self) LocalFile({path.c_str(), path.size()}); })
      .def("read", [](LocalFile& self, int64_t offset, Writable out) {
        const auto read = unlocked([&] { return self.read(offset, out.data(), out.size()); });
        if ((errno = read.error)) {
          PyErr_SetFromErrno(PyExc_OSError);
          throw nb::python_error();
        }
        return nb::make_tuple(read.count, read.size, read.modified, read.inode, read.changed);
      });
});

}  // namespace
}  // namespace feedline
