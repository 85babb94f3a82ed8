// Delimited strings, maps in text, and decimals, each against a plain reference.
#include <string>

#include "core/decimal.h"
#include "features/delimited_values.h"
#include "harness.h"

namespace feedline {
namespace {

TextArray array_of(const TextBuffers& texts) {
  return {texts.offsets.data<int64_t>(), texts.bytes.data<char>(), texts.size()};
}

void check_decimals(Bytes input) {
  for (const uint8_t* at = input.begin; input.end - at >= 9; at += 9) {
    const uint64_t number = load<uint64_t>(at) >> at[8] % 64;
    assert(Decimal(number).text() == std::to_string(number));
    assert(Decimal(int64_t(0 - number)).text() == std::to_string(int64_t(0 - number)));
  }
}

}  // namespace

void fuzz(Bytes input) {
  check_decimals(input);
  const uint8_t choice = take_choice(input);
  const std::string separator = choice & 1 ? "," : ",,;", colon = choice & 2 ? ":" : "::";
  const Parted parted(input);
  TextBuffers texts, parts, keys, values;
  for (size_t i = 0; i < parted.starts.size(); ++i) texts.add(text(parted.records()[i]));

  const Buffer split = split_texts(array_of(texts), separator, parts);
  const Buffer halved = halve_texts(array_of(parts), colon, choice & 4, keys, values);
  const int64_t* splits = split.data<int64_t>();
  const TextArray key = array_of(keys), value = array_of(values);
  std::vector<int64_t> maps;
  for (int64_t row = 0; row < texts.size(); ++row) {
    std::string joined;
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
      joined.append(key[i]).append(halved.data()[i] ? colon : "").append(value[i]) += separator;
      maps.push_back(row);
    }
    assert(joined == std::string(array_of(texts)[row]) + separator);
  }

  const Buffer found = find_keys(value, maps.data(), key, splits);
  for (int64_t i = 0; i < value.size; ++i) {
    int64_t last = -1;
    for (int64_t at = splits[maps[i]]; at < splits[maps[i] + 1]; ++at) {
      if (key[at] == value[i]) last = at;
    }
    assert(found.data<int64_t>()[i] == last);
  }
}

}  // namespace feedline
