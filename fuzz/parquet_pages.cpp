// Parquet files: columns are well formed, and depend on neither the cuts nor the kernels.
#include <numeric>
#include <string>

#include "harness.h"
#include "parquet/row_group_reader.h"

namespace feedline {
namespace {

// A few bytes can rightly stand for billions of nulls.
constexpr int64_t kMostEntries = 1 << 12, kMostInflated = 1 << 20;

struct HeldBytes : ByteSource {
  explicit HeldBytes(Bytes file) : file(file) {}

  void read(int64_t offset, uint8_t* out, size_t size) override {
    assert(offset >= 0 && offset + size <= file.size());
    std::copy_n(file.begin + offset, size, out);
  }

  Bytes file;
};

ArrowType around(Storage storage, std::vector<ArrowType> children, int64_t length = 0) {
  ArrowType type(storage, storage == Storage::kList && !length ? 8 : 0);
  type.children = std::move(children), type.length = length;
  return type;
}

// seeds.py writes these.
std::vector<ArrowType> tried_types() {
  using S = Storage;
  const ArrowType narrow(S::kInt32, 4), wide(S::kInt64, 8), words(S::kText, 8);
  const ArrowType pair = around(S::kStruct, {wide, words});
  const auto list = [](ArrowType of, int64_t length = 0) { return around(S::kList, {of}, length); };
  return {
      {S::kBool, 1}, {S::kInt8, 1}, {S::kFloat64, 8},   narrow,    wide, words, pair, list(wide),
      list(wide, 2), list(words),   list(list(narrow)), list(pair)};
}

void spell(const Column& column, int64_t row, std::string& out) {
  assert(0 <= row && row < column.size);
  if (column.storage == Storage::kPicked) {
    return spell(column.child(), column.values<int64_t>()[row], out);
  }
  if (column.storage == Storage::kList) {
    const Splits splits = column.splits();
    assert(splits[0] == 0 && splits[column.size] == column.child().size);
    assert(column.validity()[row] ? splits.length(row) >= 0 : splits.length(row) == 0);
  }
  if (!column.validity()[row]) return void(out += '-');
  out += '[';
  if (column.storage == Storage::kList) {
    for (int64_t at = column.splits()[row]; at < column.splits()[row + 1]; ++at) {
      spell(column.child(), at, out);
    }
  } else if (column.storage == Storage::kStruct) {
    for (const Column& field : column.children) spell(field, row, out);
  } else if (column.storage == Storage::kText) {
    out += column.texts()[row];
  } else {
    out.append(column.values<char>() + row * column.width, column.width);
  }
  out += ']';
}

struct Reading {
  // None if any piece is malformed.
  std::optional<std::vector<std::string>> rows(std::vector<int64_t> cuts, bool meets_damage) const {
    return unless_malformed([&] {
      RowGroupReader reader(footer, 0, columns, source, cuts, meets_damage);
      std::vector<std::string> spelled;
      for (size_t piece = 1; piece < cuts.size(); ++piece) {
        const auto batch = reader.decode(reader.foresee());
        batch->share(owned_array().get());
        const Column column = batch->column(0, columns->types[0]);
        assert(column.size == cuts[piece] - cuts[piece - 1]);
        for (int64_t row = 0; row < column.size; ++row) spell(column, row, spelled.emplace_back());
      }
      return spelled;
    });
  }

  Shared<ParquetFooter> footer;
  Shared<ParquetColumns> columns;
  std::shared_ptr<ByteSource> source;
};

void compare_cuts(const Reading& reading, uint8_t first_choice, uint8_t step_choice) {
  const RowGroup& group = reading.footer->groups[0];
  const int64_t first = first_choice % group.rows, step = 1 + step_choice % group.rows;
  std::vector<int64_t> cuts;
  for (int64_t row = first; row < group.rows; row += step) cuts.push_back(row);
  cuts.push_back(group.rows);

  portable_only = false;
  auto expected = reading.rows({0, group.rows}, false);
  if (expected) expected->erase(expected->begin(), expected->begin() + first);
  portable_only = true;
  assert(reading.rows(cuts, true) == expected);
  // Seeking may pass over damage, or meet some in the index of pages.
  const auto sought = reading.rows(cuts, false);
  const bool has_index = std::any_of(group.chunks.begin(), group.chunks.end(),
                                     [](const Chunk& chunk) { return chunk.index_size; });
  assert(!expected || sought == expected || (has_index && !sought));
}

ParquetFooter footer_of(Bytes file) {
  if (file.size() < 8 || load<uint32_t>(file.end - 8) > file.size() - 8) throw Malformed{};
  return parse_parquet_footer({file.end - 8 - load<uint32_t>(file.end - 8), file.end - 8});
}

}  // namespace

void fuzz(Bytes input) {
  const uint8_t first = take_choice(input), step = take_choice(input);
  const auto parsed = unless_malformed([&] { return footer_of(input); });
  if (!parsed || parsed->groups.empty()) return;
  const RowGroup& group = parsed->groups[0];
  for (const Chunk& chunk : group.chunks) {
    if (chunk.entries > kMostEntries || chunk.inflated > kMostInflated) return;
  }
  if (!group.rows || group.rows > kMostEntries) return;

  static const std::vector<ArrowType> types = tried_types();
  const auto footer = std::make_shared<ParquetFooter>(*parsed);
  std::vector<size_t> leaves(footer->leaves.size());
  std::iota(leaves.begin(), leaves.end(), 0);
  for (const ArrowType& type : types) {
    const auto columns = std::make_shared<ParquetColumns>(std::vector{type}, leaves);
    if (!columns->fit(*footer, 0, input.size())) continue;
    compare_cuts({footer, columns, std::make_shared<HeldBytes>(input)}, first, step);
  }
}

}  // namespace feedline
