#include "serve/model_file.h"

#include "core/cpu.h"
#include "records/crc32c.h"
#include "serve/transfer.h"

namespace feedline {
namespace {

constexpr std::string_view kMagic = "feedline.export\n";
constexpr uint64_t kVersion = 1;
constexpr size_t kWidestItem = INT32_MAX;  // So that no count of bytes overflows.

uint32_t crc_of(std::string_view bytes) {
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  return masked_crc({start, start + bytes.size()});
}

}  // namespace

// Each of these both writes and reads, so the order of the fields stands once. It is the format.
template <class File>
void transfer(File& file, TrainedType& type) {
  file(type.name, type.format, type.shown, type.children);
}

template <class File>
void transfer(File& file, TensorView& view) {
  file(view.name, view.dtype, view.item_bytes, view.gather, view.buffer, view.skipped_a_row,
       view.shape, view.change);
}

template <class File>
void transfer(File& file, BlockGather& gather) {
  file(gather.slots, gather.widths, gather.side_by_side);
  file.expect(gather.slots.size() == gather.widths.size());
  for (size_t width : gather.widths) file.expect(width <= kWidestItem);
}

template <class File>
void transfer(File& file, JaggedGather& gather) {
  file(gather.slot, gather.depth, gather.width, gather.coordinates);
  file.expect(gather.width <= kWidestItem);
}

template <class File>
void transfer(File& file, KeyedGather& gather) {
  file(gather.slots, gather.weight_slots);
}

template <class File>
void transfer(File& file, PaddedGather& gather) {
  file(gather.slot, gather.extents, gather.pad, gather.keep_last, gather.pad_left, gather.masked,
       gather.most_bytes, gather.name);
  file.expect(!gather.pad.empty() && gather.most_bytes <= 0x1p48);
  for (auto extent : gather.extents) file.expect(extent.value_or(0) >= 0 && extent <= INT32_MAX);
}

template <class File>
void transfer(File& file, ElementGather&) {
  file.expect(false);  // A served request has its candidates as rows.
}

template <class File>
void transfer(File& file, ArrowType& type) {
  file(type.storage, type.width, type.length, type.is_null, type.is_nullable, type.children);
  file.expect(type.storage < Storage::kPicked && !type.is_dictionary);
}

template <class File>
void transfer(File& file, Instruction& instruction) {
  std::string name = instruction.operation ? instruction.operation->name : "";
  file(instruction.action, name, instruction.inputs, instruction.settings, instruction.way_up,
       instruction.guard, instruction.guard_height);
  file.expect(instruction.action < Instruction::kOutside);
  if (instruction.action == Instruction::kOperation)
    instruction.operation = &Operations::named(name);
}

template <class File>
void transfer(File& file, Route& route) {
  file(route.is_users, route.instructions, route.subjects, route.outputs, route.slots,
       route.gathers, route.views);
  for (auto [depth, width] : route.slots) file.expect(width <= kWidestItem);
}

template <class File>
void transfer(File& file, ModelContent& content) {
  file(content.description, content.inputs, content.routes);
}

std::string to_bytes(const ModelContent& content) {
  FileWriter file{std::string(kMagic)};
  uint64_t version = kVersion;
  ModelContent written = content;
  file(version, written);
  const uint32_t crc = crc_of(file.bytes);
  return file.bytes.append(reinterpret_cast<const char*>(&crc), sizeof crc);
}

ModelContent from_bytes(std::string_view bytes) {
  const size_t header = kMagic.size() + sizeof kVersion;
  if (bytes.substr(0, kMagic.size()) != kMagic) throw BadFile("features.export() did not write it");
  FileReader::expect(bytes.size() >= header + sizeof(uint32_t));
  if (const auto version = load<uint64_t>(bytes.data() + kMagic.size()); version > kVersion) {
    throw BadFile("it has format version " + std::to_string(version) + ", and this library reads" +
                  " up to version " + std::to_string(kVersion) + ". Upgrade libfeedline");
  }
  const std::string_view covered = bytes.substr(0, bytes.size() - sizeof(uint32_t));
  FileReader::expect(crc_of(covered) == load<uint32_t>(covered.data() + covered.size()));
  FileReader file{covered.substr(header)};
  ModelContent content;
  file(content);
  FileReader::expect(file.bytes.empty());
  return content;
}

}  // namespace feedline
