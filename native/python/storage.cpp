#include <nanobind/stl/array.h>
#include <nanobind/stl/vector.h>

#include "python/bindings.h"
#include "storage/local_file.h"
#include "storage/segments.h"

namespace feedline {
namespace {

using Writable = nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// The bytes that a Python function gives. Any thread may call it, and free them.
template <class... Arguments>
Shared<uint8_t> bytes_from(nb::handle function, int64_t size, Arguments... arguments) {
  nb::gil_scoped_acquire acquire;
  const auto array =
      std::make_shared<Flat<uint8_t>>(nb::cast<Flat<uint8_t>>(function(arguments...)));
  if (int64_t(array->size()) != size) throw std::invalid_argument("a range has another size");
  return {array, array->data()};
}

// Each segment is its start, its stop, and how many of its bytes are wanted.
void make_segments(Segments* self, const std::vector<std::array<int64_t, 3>>& planned,
                   nb::handle take, nb::handle request) {
  std::vector<Segments::Segment> segments;
  for (const auto& [start, stop, wanted] : planned) segments.push_back({start, stop, wanted, {}});
  new (self) Segments(
      std::move(segments),
      [=](size_t at) { return bytes_from(take, planned[at][1] - planned[at][0], at); },
      [=](int64_t start, int64_t stop) { return bytes_from(request, stop - start, start, stop); });
}

const Binding binding([](nb::module_& module) {
  nb::class_<ByteSource>(module, "ByteSource");
  nb::class_<Segments, ByteSource>(module, "Segments")
      .def("__init__", make_segments, nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>())
      .def("pass_over", &Segments::pass_over, nb::call_guard<nb::gil_scoped_release>())
      .def("read", [](Segments& self, int64_t offset, Writable out) {
        unlocked([&] { self.read(offset, out.data(), out.size()); });
      });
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
