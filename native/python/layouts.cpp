#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "collate/gather.h"
#include "python/bindings.h"

namespace feedline {
namespace {

// A piece, and the Python objects whose memory it points into.
struct HeldPiece {
  Piece piece;
  nb::list owners;

  HeldPiece(int64_t rows, size_t slots) : piece{rows, std::vector<Input>(slots), {}} {}
  HeldPiece(const HeldPiece&) = delete;
};

// Returns the slots that the shortcuts declined.
std::vector<size_t> take(HeldPiece& held, nb::capsule batch,
                         const std::vector<const Shortcut*>& shortcuts) {
  const auto* array = static_cast<ArrowArray*>(PyCapsule_GetPointer(batch.ptr(), "arrow_array"));
  if (!array) throw nb::python_error();
  held.owners.append(batch);
  nb::gil_scoped_release released;
  std::vector<size_t> declined;
  for (const Shortcut* shortcut : shortcuts) {
    if (!take_shortcut(*shortcut, *array, held.piece)) declined.push_back(shortcut->slot);
  }
  return declined;
}

// `owners` must keep the splits and items alive.
void put(HeldPiece& held, size_t slot, const std::vector<Flat<int64_t>>& levels,
         Flat<uint8_t> items, size_t width, nb::object owners) {
  Input input{{}, items.data(), width};
  size_t count = held.piece.rows;
  for (const auto& splits : levels) {
    if (splits.size() != count + 1) throw std::invalid_argument("splits don't fit their level");
    input.levels.push_back({splits.data()});
    count = splits(count);
  }
  if (items.size() != count * width) throw std::invalid_argument("items don't fit their splits");
  held.owners.append(owners);
  held.piece.inputs.at(slot) = std::move(input);
}

using Rows = std::variant<std::pair<int64_t, int64_t>, Flat<int64_t>>;

// For each batch: its rows and, for each gather, a list of its buffers followed by its sizes.
nb::list gather(const std::vector<const HeldPiece*>& held, const Rows& rows, int64_t batch_size,
                bool pad, const std::vector<Gather>& gathers) {
  std::vector<const Piece*> pieces;
  for (const HeldPiece* each : held) pieces.push_back(&each->piece);
  Selection selection(std::move(pieces), batch_size, pad);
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

std::optional<std::string> to_string(const std::optional<nb::bytes>& bytes) {
  if (!bytes) return std::nullopt;
  return std::string(bytes->c_str(), bytes->size());
}

Binding binding([](nb::module_& module) {
  using namespace nb::literals;
  nb::exception<TooLarge>(module, "TooLarge");
  nb::class_<Shortcut>(module, "Shortcut")
      .def(
          "__init__",
          [](Shortcut* self, size_t slot, int64_t column, std::vector<bool> large_lists,
             NumberType stored, NumberType wanted, std::optional<int64_t> count,
             std::optional<nb::bytes> fill) {
            new (self) Shortcut{slot, column, large_lists, stored, wanted, count, to_string(fill)};
          },
          "slot"_a, "column"_a, "large_lists"_a, "stored"_a, "wanted"_a, "count"_a.none(),
          "fill"_a.none());
  nb::class_<HeldPiece>(module, "Piece")
      .def(nb::init<int64_t, size_t>())
      .def("__len__", [](const HeldPiece& self) { return self.piece.rows; })
      .def("take", take)
      .def("put", put, "slot"_a, "levels"_a.noconvert(), "items"_a.noconvert(), "width"_a,
           "owners"_a);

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
            new (self) PaddedGather{slot,     extents, *to_string(pad), keep_last,
                                    pad_left, masked,  most_bytes,      name};
          },
          "slot"_a, "extents"_a, "pad"_a, "keep_last"_a, "pad_left"_a, "masked"_a, "most_bytes"_a,
          "name"_a);
  module.def("empty_capsule", [] { return new_arrow_array().second; });
  module.def("address_of", [](nb::capsule array) { return uintptr_t(array.data("arrow_array")); });
  module.def("gather", gather);
  module.def("bytes_objects", bytes_objects);
});

}  // namespace
}  // namespace feedline
