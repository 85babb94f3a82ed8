#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/vector.h>

#include "parquet/codecs.h"
#include "parquet/row_group_reader.h"
#include "python/bindings.h"
#include "storage/local_file.h"

namespace feedline {
namespace {

template <class Parse>
auto parsed(const nb::bytes& stored, Parse parse) {
  const auto* begin = static_cast<const uint8_t*>(stored.data());
  try {
    return unlocked([&, bytes = Bytes{begin, begin + stored.size()}] { return parse(bytes); });
  } catch (const Malformed&) {
    throw nb::value_error("its footer is malformed");
  }
}

nb::object to_python(const std::optional<std::string>& bound) {
  return bound ? nb::object(nb::bytes(bound->data(), bound->size())) : nb::none();
}

// These two are owned by native code alone, so that a task needs no Python to be freed.
struct Footer {
  Shared<ParquetFooter> parsed;

  std::vector<int64_t> of_groups(int64_t RowGroup::* field) const {
    std::vector<int64_t> found;
    for (const RowGroup& group : parsed->groups) found.push_back(group.*field);
    return found;
  }

  std::set<size_t> encrypted_leaves() const {
    std::set<size_t> found;
    for (const RowGroup& group : parsed->groups) {
      for (size_t leaf = 0; leaf < group.chunks.size(); ++leaf) {
        if (group.chunks[leaf].is_encrypted) found.insert(leaf);
      }
    }
    return found;
  }

  auto chunks(size_t group, const std::vector<size_t>& leaves) const {
    Buffer table;
    for (size_t leaf : leaves) {
      const Chunk& chunk = parsed->groups.at(group).chunks.at(leaf);
      for (int64_t number : {chunk.start, chunk.data_start, chunk.start + chunk.stored, chunk.pages,
                             chunk.index_start, chunk.index_start + chunk.index_size,
                             parsed->leaves.at(leaf).most_repetition}) {
        table.push(number);
      }
    }
    return to_numpy<int64_t>(std::move(table));
  }
};

struct ChosenColumns {
  Shared<ParquetColumns> chosen;
};

// What the current thread has read from local files.
struct Tally {
  int64_t reads = 0, bytes = 0;
  double seconds = 0;
};
thread_local Tally tally;

struct LocalBytes : ByteSource {
  explicit LocalBytes(std::string path) : file(std::move(path)) {}

  void read(int64_t offset, uint8_t* out, size_t size) override {
    timed(tally.seconds, [&] {
      if (file.read_unchecked(offset, out, size).count != size) throw Unsound();
    });
    ++tally.reads, tally.bytes += size;
  }

  LocalFile file;
};

struct ParquetPiece : LazyBatch {
  std::shared_ptr<ArrowBatch> decode() override {
    if (!reader) throw Unsound();
    // The last piece closes the file.
    const auto own_reader = std::move(reader);
    const auto own_local = std::move(local);
    tally = {};
    try {
      const std::shared_ptr<ArrowBatch> decoded = own_reader->decode(number);
      if (own_local && (signs = own_local->file.read(0, nullptr, 0)).error) throw Unsound();
      count_tally(0);
      return decoded;
    } catch (const Malformed&) {
      throw Unsound();
    } catch (const std::bad_alloc&) {  // A damaged size can ask for too much.
      throw Unsound();
    }
  }

  // Remote bytes may be long in coming.
  bool is_divisible() const override { return bool(local); }

  void assist() noexcept override {
    double own_seconds = 0;
    tally = {};
    if (const auto own_reader = assisted.lock()) {
      timed(own_seconds, [&] { own_reader->assist(number); });
    }
    count_tally(own_seconds);
  }

  void count_tally(double seconds_assisting) {
    const std::lock_guard lock(counting);
    spent.reads += tally.reads, spent.bytes += tally.bytes;
    read_seconds += tally.seconds, assisted_seconds += seconds_assisting;
  }

  std::shared_ptr<RowGroupReader> reader;
  std::weak_ptr<RowGroupReader> assisted;
  std::shared_ptr<LocalBytes> local;
  size_t number;
  LocalFile::Read signs;
  std::mutex counting;
  Tally spent;
};

// Hands out a row group's pieces, in order.
struct ParquetPieces {
  std::shared_ptr<ParquetPiece> next(const std::optional<Flat<int64_t>>& rows) {
    if (given == count) return nullptr;
    std::optional<std::vector<int64_t>> kept;
    if (rows) kept.emplace(rows->data(), rows->data() + rows->size());
    auto piece = std::make_shared<ParquetPiece>();
    piece->assisted = piece->reader = reader, piece->local = local;
    piece->number = reader->foresee(std::move(kept));
    if (++given == count) reader = nullptr, local = nullptr;
    return piece;
  }

  std::shared_ptr<RowGroupReader> reader;
  std::shared_ptr<LocalBytes> local;
  size_t count, given = 0;
};

ParquetPieces opened(const ChosenColumns& columns, const Footer& footer, size_t group,
                     int64_t file_size, nb::handle origin, const std::vector<int64_t>& cuts,
                     bool meets_damage) {
  if (!columns.chosen->fit(*footer.parsed, group, file_size)) throw Unsound();
  std::shared_ptr<LocalBytes> local;
  if (nb::bytes path; nb::try_cast(origin, path)) {
    local = std::make_shared<LocalBytes>(std::string(path.c_str(), path.size()));
  }
  const auto source = local ? local : nb::cast<std::shared_ptr<ByteSource>>(origin);
  return {std::make_shared<RowGroupReader>(footer.parsed, group, columns.chosen, source, cuts,
                                           meets_damage),
          local, cuts.size() - 1};
}

void bind_footers(nb::module_& module) {
  const auto of_groups = [](int64_t RowGroup::* field) {
    return [field](const Footer& self) { return self.of_groups(field); };
  };
  nb::class_<Footer>(module, "ParquetFooter")
      .def("__init__",
           [](Footer* self, const nb::bytes& stored) {
             new (self)
                 Footer{std::make_shared<ParquetFooter>(parsed(stored, parse_parquet_footer))};
           })
      .def_prop_ro("total_rows", [](const Footer& self) { return self.parsed->rows; })
      .def_prop_ro("schema_key",
                   [](const Footer& self) { return to_python(self.parsed->schema_key); })
      .def_prop_ro("rows", of_groups(&RowGroup::rows))
      .def_prop_ro("decoded_sizes", of_groups(&RowGroup::decoded_size))
      .def_prop_ro("expanded_sizes", of_groups(&RowGroup::expanded_size))
      .def_prop_ro("held_sizes", of_groups(&RowGroup::held_size))
      .def_prop_ro("encrypted_leaves", &Footer::encrypted_leaves)
      .def("chunks", &Footer::chunks);
  module.def("parse_parquet_bounds", [](const nb::bytes& stored, const std::set<int64_t>& leaves) {
    nb::list found;
    for (const ChunkBounds& one :
         parsed(stored, [&](Bytes bytes) { return parse_parquet_bounds(bytes, leaves); })) {
      found.append(nb::make_tuple(one.row_group, one.leaf, one.physical_type, to_python(one.least),
                                  to_python(one.most), one.nulls));
    }
    return found;
  });
}

void bind_pages(nb::module_& module) {
  module.def("use_zstd", [](uintptr_t create, uintptr_t free, uintptr_t decompress) {
    use_zstd({reinterpret_cast<decltype(ZstdLibrary::create_context)>(create),
              reinterpret_cast<decltype(ZstdLibrary::free_context)>(free),
              reinterpret_cast<decltype(ZstdLibrary::decompress)>(decompress)});
  });
  nb::class_<ChosenColumns>(module, "ParquetColumns")
      .def("__init__",
           [](ChosenColumns* self, std::vector<ArrowType> types, std::vector<size_t> leaves) {
             new (self) ChosenColumns{
                 std::make_shared<ParquetColumns>(std::move(types), std::move(leaves))};
           })
      .def("fit", [](const ChosenColumns& self,
                     const Footer& footer) { return self.chosen->fit(*footer.parsed); })
      .def("open", opened);
  nb::class_<ParquetPieces>(module, "ParquetPieces")
      .def("next", &ParquetPieces::next, nb::arg("kept") = nb::none());
  nb::class_<ParquetPiece, LazyBatch>(module, "ParquetPiece")
      .def("decode", [](ParquetPiece& self) { return unlocked([&] { return self.get(); }); })
      .def("outcome", [](const ParquetPiece& self) {
        const LocalFile::Read& file = self.signs;
        return nb::make_tuple(self.spent.reads, self.spent.bytes, file.size, file.modified,
                              file.inode, file.changed);
      });
}

const Binding binding([](nb::module_& module) {
  bind_footers(module);
  bind_pages(module);
});

}  // namespace
}  // namespace feedline
