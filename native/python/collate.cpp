#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "collate/gather.h"
#include "python/bindings.h"

namespace feedline {
namespace {

using Rows = std::variant<std::pair<int64_t, int64_t>, Flat<int64_t>>;

// For each batch: its rows and, for each gather, a list of its buffers followed by its sizes.
nb::list gather(std::vector<const Piece*> pieces, const Rows& rows, const std::vector<size_t>& ends,
                size_t least_rows, const std::vector<Gather>& gathers) {
  Selection selection(std::move(pieces), ends, least_rows);
  std::vector<std::vector<Part>> results;
  {
    nb::gil_scoped_release released;
    if (const auto* indices = std::get_if<1>(&rows)) {
      selection.choose_rows(indices->data(), indices->size());
    } else {
      selection.choose_range(std::get<0>(rows).first, std::get<0>(rows).second);
    }
    for (Gather each : gathers) {
      results.push_back(std::visit([&](auto* kind) { return kind->run(selection); }, each));
    }
  }
  nb::list batches;
  for (size_t batch = 0; batch < selection.batches(); ++batch) {
    nb::list parts;
    for (auto& result : results) {
      nb::list part;
      for (Buffer& buffer : result[batch].buffers)
        part.append(to_numpy<uint8_t>(std::move(buffer)));
      part.append(result[batch].sizes);
      parts.append(part);
    }
    batches.append(nb::make_tuple(selection.rows(batch), parts));
  }
  return batches;
}

// Makes an object array of bytes from pairs of an address and a length.
nb::object bytes_objects(Flat<int64_t> views) {
  const size_t count = views.size() / 2;
  nb::object array = nb::module_::import_("numpy").attr("empty")(count, "O");
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_WRITABLE | PyBUF_FORMAT) != 0) {
    throw nb::python_error();
  }
  auto** objects = static_cast<PyObject**>(buffer.buf);
  PyBuffer_Release(&buffer);
  for (size_t i = 0; i < count; ++i) {
    const auto* data = reinterpret_cast<const char*>(views(2 * i));
    PyObject* bytes = PyBytes_FromStringAndSize(data, views(2 * i + 1));
    if (!bytes) throw nb::python_error();
    Py_XDECREF(std::exchange(objects[i], bytes));
  }
  return array;
}

Binding binding([](nb::module_& module) {
  using namespace nb::literals;
  nb::exception<TooLarge>(module, "TooLarge");
  nb::class_<Piece>(module, "Piece")
      .def_ro("check_seconds", &Piece::check_seconds)
      .def("__len__", [](const Piece& self) { return self.rows; });

  using Slots = std::vector<size_t>;
  nb::class_<BlockGather>(module, "BlockGather")
      .def(nb::init<Slots, std::vector<size_t>, bool>(), "slots"_a, "widths"_a, "side_by_side"_a);
  nb::class_<JaggedGather>(module, "JaggedGather")
      .def(nb::init<size_t, size_t, size_t, bool>(), "slot"_a, "depth"_a, "width"_a,
           "coordinates"_a);
  nb::class_<KeyedGather>(module, "KeyedGather")
      .def(nb::init<Slots, std::vector<std::optional<size_t>>>());
  nb::class_<PaddedGather>(module, "PaddedGather")
      .def(
          "__init__",
          [](PaddedGather* self, size_t slot, std::vector<std::optional<int64_t>> extents,
             nb::bytes pad, bool keep_last, bool pad_left, bool masked, double most_bytes,
             std::string name) {
            new (self) PaddedGather{slot,       extents,  {pad.c_str(), pad.size()},
                                    keep_last,  pad_left, masked,
                                    most_bytes, name};
          },
          "slot"_a, "extents"_a, "pad"_a, "keep_last"_a, "pad_left"_a, "masked"_a, "most_bytes"_a,
          "name"_a);
  module.def("gather", gather);
  module.def("bytes_objects", bytes_objects);
});

}  // namespace
}  // namespace feedline
