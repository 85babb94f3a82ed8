// Snappy: the decoder accepts what a plain one does, and gives the same bytes.
#include "parquet/snappy.h"

#include <string>

#include "harness.h"
#include "parquet/codecs.h"

namespace feedline {
namespace {

size_t little_endian(Bytes bytes) {
  size_t number = 0;
  for (const uint8_t* at = bytes.end; at > bytes.begin;) number = number << 8 | *--at;
  return number;
}

std::string plainly_inflated(Message input) {
  const size_t size = input.varint();
  std::string out;
  while (input.more()) {
    const size_t tag = little_endian(input.take(1)), kind = tag % 4, rest = tag / 4;
    if (!kind) {
      out += text(input.take(1 + (rest < 60 ? rest : little_endian(input.take(rest - 59)))));
      continue;
    }
    const size_t high_bits = kind == 1 ? rest / 8 << 8 : 0;
    const size_t offset = high_bits + little_endian(input.take(kind == 3 ? 4 : kind));
    if (!offset || offset > out.size()) throw Malformed{};
    for (size_t left = kind == 1 ? rest % 8 + 4 : rest + 1; left; --left) {
      out += out[out.size() - offset];
    }
  }
  if (out.size() != size) throw Malformed{};
  return out;
}

}  // namespace

void fuzz(Bytes input) {
  const size_t size = unless_malformed([&] { return Message(input).varint(); }).value_or(0);
  if (!size || size > 1 << 20) return;
  const auto inflated = unless_malformed([&] {
    Buffer stored, out(size);
    stored.append(input.begin, input.size());
    if (const size_t start = join_literals(stored.data(), stored.size(), size)) {
      return std::string(stored.data<char>() + start, size);
    }
    decompress(kSnappy, bytes_of(stored), out.data(), size);
    return std::string(text(bytes_of(out)));
  });
  assert(inflated == unless_malformed([&] { return plainly_inflated(Message(input)); }));
}

}  // namespace feedline
