#include "program/program.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "collate/piece.h"
#include "features/word_counter.h"
#include "python/bindings.h"
#include "python/compiled.h"
#include "runtime/task_queue.h"

namespace feedline {
namespace {

// The capsules of a schema and of an array, as `__arrow_c_array__` gives them.
using Capsules = std::pair<nb::capsule, nb::capsule>;

ArrowType type_of(const nb::capsule& schema) {
  return ArrowType(*static_cast<const ArrowSchema*>(schema.data("arrow_schema")));
}

ArrowArray* array_of(const nb::capsule& array) {
  return static_cast<ArrowArray*>(array.data("arrow_array"));
}

Column column_of(const Capsules& capsules) {
  const Shared<ArrowArray> array = owned_array(array_of(capsules.second));
  return import_column(type_of(capsules.first), array, 0, array->length);
}

nb::capsule capsule_of(const Column& column, const ArrowType& type) {
  auto [array, capsule] = new_arrow_array();
  export_column(type, column, array);
  return std::move(capsule);
}

Setting setting_of(nb::handle given) {
  if (given.is_none()) return {};
  if (PyLong_Check(given.ptr())) return int64_t{PyLong_AsLongLong(given.ptr())};
  if (PyFloat_Check(given.ptr())) return nb::cast<double>(given);
  if (nb::bytes text; nb::try_cast(given, text)) return std::string(text.c_str(), text.size());
  if (nb::isinstance<WordIndex>(given)) return nb::cast<std::shared_ptr<WordIndex>>(given);
  if (nb::isinstance<Column>(given)) return nb::cast<Column>(given);
  return nb::cast<std::shared_ptr<ArrowType>>(given);
}

size_t add(Compiled& compiled, const std::string& name, std::vector<size_t> inputs, nb::list given,
           std::vector<size_t> way_up, std::optional<size_t> guard, size_t guard_height,
           bool is_check) {
  std::vector<Setting> settings;
  for (nb::handle setting : given) settings.push_back(setting_of(setting));
  if (PyErr_Occurred()) throw nb::python_error();
  const auto action = name == "read"          ? Instruction::kRead
                      : name == "row_numbers" ? Instruction::kRowNumbers
                      : name == "python"      ? Instruction::kOutside
                                              : Instruction::kOperation;
  const auto* operation = action == Instruction::kOperation ? &Operations::named(name) : nullptr;
  return compiled.program.add({action, operation, std::move(inputs), std::move(settings),
                               std::move(way_up), guard, guard_height, is_check});
}

void finish(Compiled& compiled, std::vector<size_t> results, std::optional<size_t> kept,
            std::variant<std::vector<ArrowType>, std::vector<Compiled::Slot>> forms,
            bool is_piece) {
  compiled.outputs = std::move(results), compiled.kept = kept, compiled.gives_piece = is_piece;
  for (size_t output : compiled.outputs) compiled.program.keep(output);
  if (kept) compiled.program.keep(*kept);
  if (forms.index() == 0) compiled.types = std::get<0>(forms);
  if (forms.index() == 1) compiled.slots = std::get<1>(forms);
}

struct CompiledRun {
  using Batches =
      std::vector<std::variant<std::shared_ptr<ArrowBatch>, std::shared_ptr<LazyBatch>>>;

  using Made = std::variant<std::shared_ptr<ArrowBatch>, std::shared_ptr<Piece>>;

  CompiledRun(const Compiled& compiled, Batches batches, int64_t rows, int64_t output_rows)
      : compiled(compiled),
        batches(std::move(batches)),
        run(compiled.program, rows),
        output_rows(output_rows) {}

  // Returns (instruction, row, reason) for a failure, the number of an instruction that is left to
  // the caller, or else a list of the result and of the kept positions.
  nb::object advance() {
    try {
      unlocked([&] { compute(); });
    } catch (const Failure& failure) {
      const nb::bytes reason(failure.reason.data(), failure.reason.size());
      return nb::make_tuple(failure.instruction, failure.row, reason);
    }
    return run.is_done() ? nb::object(outcome()) : nb::int_(run.next());
  }

  void compute() {
    while (run.batches.size() < batches.size()) {
      const auto& next = batches[run.batches.size()];
      run.batches.push_back(next.index() ? std::get<1>(next)->get() : std::get<0>(next));
    }
    run.advance();
    if (run.is_done()) made = finish();
  }

  nb::list outcome() {
    nb::list result;
    result.append(std::exchange(made, {}));
    compiled.kept ? result.append(to_numpy<int64_t>(std::move(positions)))
                  : result.append(nb::none());
    return result;
  }

  Made finish() {
    std::vector<Column> columns;
    columns.reserve(compiled.outputs.size());
    for (size_t output : compiled.outputs) columns.push_back(run.result(output));
    if (compiled.kept) {
      const Column kept = unpicked(run.result(*compiled.kept));
      output_rows = kept.expect(Storage::kInt64).size;
      positions.append_short(kept.data.get(), kept.size * sizeof(int64_t));
    }
    run.release_results();
    run.batches.clear();
    for (const auto& batch : batches) {
      // Nothing reads it after a piece has been made, and it takes a while to free its columns.
      if (batch.index() && compiled.gives_piece) std::get<1>(batch)->batch = nullptr;
    }
    if (!compiled.gives_piece) {
      return std::make_shared<ArrowBatch>(output_rows, compiled.types, columns);
    }
    auto piece = std::make_shared<Piece>();
    piece->rows = output_rows, piece->check_seconds = run.check_seconds();
    piece->inputs.reserve(columns.size());
    for (size_t slot = 0; slot < columns.size(); ++slot) {
      const auto [depth, width] = compiled.slots.at(slot);
      piece->inputs.emplace_back(columns[slot], output_rows, depth, width);
    }
    return piece;
  }

  nb::list inputs(const std::vector<ArrowType>& types, bool guarded) const {
    const std::vector<Column> columns = run.inputs(guarded);
    nb::list capsules;
    for (size_t i = 0; i < columns.size(); ++i)
      capsules.append(capsule_of(columns[i], types.at(i)));
    return capsules;
  }

  const Compiled& compiled;
  Batches batches;
  Run run;
  int64_t output_rows;
  Made made;
  Buffer positions;
};

// Reads a piece and runs a program on it that has no operation of Python's.
struct ProgramTask : Task {
  ProgramTask(Shared<Compiled> compiled, std::shared_ptr<LazyBatch> source)
      : compiled(std::move(compiled)), source(std::move(source)) {}

  void run_in_turn() override {
    timed(find_seconds, [&] { source->find(); });
  }

  void run_rest() override {
    const int64_t rows = source->get()->rows;
    run.emplace(*compiled, CompiledRun::Batches{source}, rows, rows);
    if (!rows) return;
    timed(program_seconds, [&] { run->compute(); });
    if (run->made.index()) std::get<1>(run->made)->offer_items();
  }

  bool is_divisible() const override { return source->is_divisible(); }
  void assist() noexcept override { source->assist(); }

  nb::tuple outcome() {
    const double reading = source->read_seconds;
    const double decoding = source->seconds + source->assisted_seconds - reading;
    return nb::make_tuple(run.value().outcome(), find_seconds + reading, decoding, program_seconds);
  }

  Shared<Compiled> compiled;
  std::shared_ptr<LazyBatch> source;
  std::optional<CompiledRun> run;
  double find_seconds = 0, program_seconds = 0;
};

// A column of the same kind over other memory, each part of which is given as a column of bytes.
Column over(const Column& kind, int64_t size, const Column& data, std::optional<Column> valid,
            std::optional<Column> bytes, std::vector<Column> children) {
  const bool has_offsets = kind.storage == Storage::kText || kind.storage == Storage::kList;
  const int64_t width = kind.storage == Storage::kStruct ? 0 : has_offsets ? 8 : kind.width;
  if (data.size != (size + has_offsets) * width || (valid && valid->size != size)) {
    throw std::invalid_argument("a stored column does not have the size of its rows");
  }
  Column column{kind.storage, size, has_offsets ? 0 : kind.width, {}, data.data, {}, {}, {}};
  if (valid) column.valid = std::static_pointer_cast<const uint8_t>(valid->data);
  if (bytes) {
    column.bytes = std::static_pointer_cast<const char>(bytes->data);
    column.stops = Shared<int64_t>(data.data, data.values<int64_t>() + 1);
  }
  if (!children.empty()) column.children = std::move(children);
  return column;
}

void bind_columns(nb::module_& module) {
  nb::class_<ArrowType>(module, "ArrowType")
      .def("__init__",
           [](ArrowType* self, nb::capsule schema) { new (self) ArrowType(type_of(schema)); });
  using namespace nb::literals;
  nb::class_<Column>(module, "Column")
      .def("__init__", [](Column* self,
                          const Capsules& array) { new (self) Column(unpicked(column_of(array))); })
      .def("over", over, "size"_a, "data"_a, "valid"_a.none(), "bytes"_a.none(), "children"_a);
  nb::class_<ArrowBatch>(module, "ArrowBatch")
      .def("__init__",
           [](ArrowBatch* self, nb::capsule array) { new (self) ArrowBatch(array_of(array)); })
      .def_ro("rows", &ArrowBatch::rows)
      .def("taken",
           [](const ArrowBatch& self, const Flat<int64_t>& rows) {
             return unlocked([&] { return self.taken({rows.data(), rows.data() + rows.size()}); });
           })
      .def("share", [](const ArrowBatch& self) {
        auto [array, capsule] = new_arrow_array();
        return self.share(array), capsule;
      });
}

void bind_words(nb::module_& module) {
  nb::class_<WordIndex>(module, "WordIndex")
      .def(nb::init<Column>(), nb::call_guard<nb::gil_scoped_release>())
      .def_prop_ro("first_repeat", &WordIndex::first_repeat);
  nb::class_<WordCounter>(module, "WordCounter")
      .def(nb::init<int64_t>())
      .def_prop_ro("error", &WordCounter::error)
      .def("add", &WordCounter::add, nb::call_guard<nb::gil_scoped_release>())
      .def("add_tally",
           [](WordCounter& self, const ArrowBatch& batch, size_t index, const ArrowType& type) {
             return unlocked([&] { return self.add_tally(batch.column(index, type)); });
           })
      .def("ranked", [](WordCounter& self, const ArrowType& type) {
        return capsule_of(unlocked([&] { return self.ranked(); }), type);
      });
}

const Binding binding([](nb::module_& module) {
  using namespace nb::literals;
  bind_columns(module);
  bind_words(module);
  module.def("operation_names", Operations::names);
  nb::class_<Compiled>(module, "Program")
      .def(nb::new_([] { return std::make_shared<Compiled>(); }))
      .def("task",
           [](const Compiled& self, LazyBatch& batch) {
             return std::make_shared<ProgramTask>(self.shared_from_this(),
                                                  batch.shared_from_this());
           })
      .def("add", add, "name"_a, "inputs"_a, "settings"_a, "way_up"_a, "guard"_a.none(),
           "guard_height"_a, "is_check"_a)
      .def("finish", finish, "results"_a, "kept"_a.none(), "forms"_a, "is_piece"_a);
  nb::class_<ProgramTask, Task>(module, "ProgramTask").def("outcome", &ProgramTask::outcome);
  nb::class_<CompiledRun>(module, "Run")
      .def(nb::init<const Compiled&, CompiledRun::Batches, int64_t, int64_t>(),
           nb::keep_alive<1, 2>())
      .def("advance", &CompiledRun::advance)
      .def("inputs", &CompiledRun::inputs)
      .def("give", [](CompiledRun& self, const Column& result) { self.run.give(result); })
      .def("row_of", [](const CompiledRun& self, int64_t row) { return self.run.row_of(row); });
});

}  // namespace
}  // namespace feedline
