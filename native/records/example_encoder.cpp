#include "records/example_encoder.h"

namespace feedline {
namespace {

bool is_null(const ArrowArray& array, int64_t i) {
  const auto* validity = static_cast<const uint8_t*>(array.buffers[0]);
  i += array.offset;
  return validity && !(validity[i / 8] >> i % 8 & 1);
}

template <class T>
const T* items(const ArrowArray& array) {
  return static_cast<const T*>(array.buffers[1]) + array.offset;
}

uint8_t* put_varint(uint8_t* at, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *at++ = value | 0x80;
  *at++ = value;
  return at;
}

class Writer {
 public:
  explicit Writer(Buffer& out) : out_(out) {}

  // Writes a length-delimited field whose content `write` adds.
  template <class Write>
  void field(uint32_t number, Write write) {
    out_.push<uint16_t>(tag_of(number));  // The tag, and one byte for the length.
    size_t start = out_.size();
    write();
    size_t size = out_.size() - start;
    if (size < 0x80) return void(out_.data()[start - 1] = size);
    uint8_t length[10];
    size_t extra = put_varint(length, size) - length - 1;
    out_.resize(out_.size() + extra);
    std::memmove(out_.data() + start + extra, out_.data() + start, size);
    std::memcpy(out_.data() + start - 1, length, extra + 1);
  }

  void bytes(uint32_t number, const void* data, size_t size) {
    field(number, [&] {
      if (size) out_.append(data, size);
    });
  }

  // The content of a Feature. A null list has no kind.
  void feature(Kind kind, const ArrowArray& lists, int64_t i) {
    if (is_null(lists, i)) return;
    int64_t begin = items<int64_t>(lists)[i], end = items<int64_t>(lists)[i + 1];
    field(uint32_t(kind), [&] {
      if (begin < end) values(kind, *lists.children[0], begin, end);
    });
  }

 private:
  void values(Kind kind, const ArrowArray& array, int64_t begin, int64_t end) {
    if (kind == Kind::kFloat) return bytes(1, items<float>(array) + begin, 4 * (end - begin));
    const int64_t* numbers = items<int64_t>(array);
    if (kind == Kind::kBytes) {
      const auto* data = static_cast<const uint8_t*>(array.buffers[2]);
      for (int64_t i = begin; i < end; ++i)
        bytes(1, data + numbers[i], numbers[i + 1] - numbers[i]);
      return;
    }
    field(1, [&] {
      uint8_t *start = out_.room(10 * (end - begin)), *at = start;
      for (int64_t i = begin; i < end; ++i) at = put_varint(at, numbers[i]);
      out_.advance(at - start);
    });
  }

  Buffer& out_;
};

}  // namespace

WrittenRecords encode_examples(const ArrowArray& batch,
                               const std::vector<WantedFeature>& features) {
  WrittenRecords records;
  Writer writer(records.data);
  auto write_entries = [&](Scope scope, int64_t row) {
    for (size_t c = 0; c < features.size(); ++c) {
      const WantedFeature& feature = features[c];
      const ArrowArray& column = *batch.children[c];
      if ((feature.depth == Depth::kSteps) != (scope == kLists)) continue;
      if (scope == kLists && is_null(column, row)) continue;
      writer.field(1, [&] {
        writer.bytes(1, feature.key.data(), feature.key.size());
        writer.field(2, [&] {
          if (scope == kContext) return writer.feature(feature.kind, column, row);
          const int64_t* steps = items<int64_t>(column);
          for (int64_t step = steps[row]; step < steps[row + 1]; ++step) {
            writer.field(1, [&] { writer.feature(feature.kind, *column.children[0], step); });
          }
        });
      });
    }
  };
  bool has_lists = std::any_of(features.begin(), features.end(),
                               [](const auto& feature) { return feature.depth == Depth::kSteps; });
  for (int64_t row = batch.offset; row < batch.offset + batch.length; ++row) {
    writer.field(kContext, [&] { write_entries(kContext, row); });
    if (has_lists) writer.field(kLists, [&] { write_entries(kLists, row); });
    records.finish_record();
  }
  return records;
}

}  // namespace feedline
