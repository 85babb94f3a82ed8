#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "collate/gather.h"
#include "collate/row_bytes.h"
#include "python/bindings.h"
#include "runtime/task_queue.h"

namespace feedline {
namespace {

using Rows = std::variant<std::pair<int64_t, int64_t>, Flat<int64_t>>;

struct Gathers : std::enable_shared_from_this<Gathers> {
  explicit Gathers(std::vector<Gather> all) : all(std::move(all)) {}
  const std::vector<Gather> all;
};

// Memory of pieces that has become a batch's.
struct Borrowed {
  // Sets an array for each of the names.
  void put(nb::dict outputs, nb::dict names, nb::handle dtype, const std::vector<intptr_t>& shape) {
    if (names.size() != items.size()) throw std::invalid_argument("each array needs a name");
    auto next = items.begin();
    for (const auto [name, _] : names)
      outputs[name] = numpy_array(std::move(*next++), dtype, shape);
    items.clear();
  }

  std::vector<Shared<void>> items;
};

// Its buffers, and then its sizes.
nb::list as_list(Part part) {
  nb::list all;
  for (Buffer& buffer : part.buffers) all.append(to_numpy<uint8_t>(std::move(buffer)));
  if (!part.borrowed.empty()) all.append(Borrowed{std::move(part.borrowed)});
  all.append(part.sizes);
  return all;
}

// Gathers a run of batches.
class GatherTask : public Task {
 public:
  GatherTask(const Gathers& gathers, const std::vector<const Piece*>& pieces, Rows rows,
             const std::vector<size_t>& ends, size_t least_rows)
      : gathers_(gathers.shared_from_this()),
        rows_(std::move(rows)),
        selection_(pieces, ends, least_rows) {
    for (const Piece* piece : pieces) pieces_.push_back(piece->shared_from_this());
  }

  void run_rest() override {
    timed(seconds, [&] {
      if (const auto* indices = std::get_if<1>(&rows_)) {
        selection_.choose_rows(indices->data(), indices->size());
      } else {
        selection_.choose_range(std::get<0>(rows_).first, std::get<0>(rows_).second);
      }
      for (const Gather& gather : gathers_->all) {
        results_.push_back(std::visit([&](auto& kind) { return kind.run(selection_); }, gather));
      }
    });
    pieces_.clear();
  }

  // Gives the batches away: the rows of each and, for each gather, its part of each.
  nb::tuple take() {
    if (failure()) std::rethrow_exception(failure());
    nb::list rows, gathers;
    for (size_t batch = 0; batch < selection_.batches(); ++batch) {
      rows.append(selection_.rows(batch));
    }
    for (std::vector<Part>& parts : std::exchange(results_, {})) {
      nb::list own;
      for (Part& part : parts) own.append(as_list(std::move(part)));
      gathers.append(own);
    }
    return nb::make_tuple(rows, gathers);
  }

  double seconds = 0;

 private:
  Shared<Gathers> gathers_;
  std::vector<Shared<Piece>> pieces_;
  Rows rows_;
  Selection selection_;
  std::vector<std::vector<Part>> results_;
};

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
      .def("part", &Piece::part)
      .def("__len__", [](const Piece& self) { return self.rows; });
  nb::class_<Borrowed>(module, "Borrowed").def("put", &Borrowed::put);

  using Slots = std::vector<size_t>;
  nb::class_<BlockGather>(module, "BlockGather")
      .def(nb::init<Slots, std::vector<size_t>, bool, bool>(), "slots"_a, "widths"_a,
           "side_by_side"_a, "may_borrow"_a = false);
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
  nb::class_<ElementGather>(module, "ElementGather")
      .def(nb::init<Slots, std::optional<ElementGather::Inner>>(), "slots"_a, "inner"_a.none());
  nb::class_<Gathers>(module, "Gathers")
      .def(nb::new_([](std::vector<Gather> all) { return std::make_shared<Gathers>(all); }))
      .def("row_bytes",
           [](const Gathers& self, const std::vector<const Piece*>& pieces) {
             return row_bytes(self.all, pieces);
           })
      .def("task", [](const Gathers& self, const std::vector<const Piece*>& pieces, Rows rows,
                      const std::vector<size_t>& ends, size_t least_rows) {
        return std::make_shared<GatherTask>(self, pieces, std::move(rows), ends, least_rows);
      });
  nb::class_<GatherTask, Task>(module, "GatherTask")
      .def_ro("seconds", &GatherTask::seconds)
      .def("run", &GatherTask::run, nb::call_guard<nb::gil_scoped_release>())
      .def("take", &GatherTask::take);
  module.def("bytes_objects", bytes_objects);
});

}  // namespace
}  // namespace feedline
