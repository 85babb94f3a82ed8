// The operations that take texts apart, on any bytes, each against a plain reference.
#include <string>

#include "core/decimal.h"
#include "harness.h"
#include "program/operation.h"

namespace feedline {
namespace {

Column run(const char* name, const Columns& inputs, const std::vector<Setting>& settings = {}) {
  return Operations::named(name).run({inputs, settings, inputs[0].get().size});
}

void check_decimals(Bytes input) {
  for (const uint8_t* at = input.begin; input.end - at >= 9; at += 9) {
    const uint64_t number = load<uint64_t>(at) >> at[8] % 64;
    assert(Decimal(number).text() == std::to_string(number));
    assert(Decimal(int64_t(0 - number)).text() == std::to_string(int64_t(0 - number)));
  }
}

void check_numbers(Texts texts, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    TextWriter one;
    one.add(texts[i]);
    const Column column = std::move(one).finish();
    try {
      const double found = run("parse_numbers", {column}).values<double>()[0];
      const double expected = std::strtod(std::string(texts[i]).c_str(), nullptr);
      assert(found == expected || (found != found && expected != expected));
    } catch (const BadRow&) {
    }
  }
}

// Each row's values are looked up among its keys, of which the last equal one counts.
void check_lookups(const Column& keys, const Column& values) {
  const Column found = run("look_in", {keys, values}, {std::monostate()});
  const Splits splits = keys.splits();
  int64_t hits = 0;
  for (int64_t row = 0; row < keys.size; ++row) {
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
      int64_t last = -1;
      for (int64_t at = splits[row]; at < splits[row + 1]; ++at) {
        if (keys.child().texts()[at] == values.child().texts()[i]) last = at;
      }
      assert(last < 0 || found.child().values<int64_t>()[hits++] == last - splits[row]);
    }
    assert(found.splits()[row + 1] == hits);
  }
}

}  // namespace

void fuzz(Bytes input) {
  check_decimals(input);
  const uint8_t choice = take_choice(input);
  const std::string separator = choice & 1 ? "," : ",,;", colon = choice & 2 ? ":" : "::";
  const Parted parted(input);
  TextWriter writer;
  for (size_t i = 0; i < parted.starts.size(); ++i) writer.add(text(parted.records()[i]));
  const Column rows = std::move(writer).finish();

  const Column parts = run("split", {rows}, {separator});
  const Column halves = run("halve", {parts.child()}, {colon, int64_t(choice & 4)});
  Column keys = halves.children.at(0), values = halves.children.at(1);
  for (int64_t row = 0; row < rows.size; ++row) {
    std::string joined;
    for (int64_t i = parts.splits()[row]; i < parts.splits()[row + 1]; ++i) {
      joined.append(keys.texts()[i]).append(values.validity()[i] ? colon : "");
      joined.append(values.texts()[i]) += separator;
    }
    assert(joined == std::string(rows.texts()[row]) + separator);
  }

  values.valid = nullptr;
  check_numbers(values.texts(), values.size);
  check_lookups(holding(parts, keys), holding(parts, values));
}

}  // namespace feedline
