#include "program/operation.h"

#include <charconv>
#include <cstdio>
#include <map>

#include "core/utf8.h"

namespace feedline {
namespace {

std::map<std::string, Operation, std::less<>>& all_operations() {
  static std::map<std::string, Operation, std::less<>> all;
  return all;
}

std::string quoted(std::string_view text) {
  constexpr size_t kMost = 76;
  std::string shown = "'";
  for (size_t count = 0; !text.empty(); ++count) {
    if (count == kMost) return shown + "...";
    const std::string_view before = text;
    const int32_t code = take_character(text);
    if (code >= ' ' && code != 0x7F) {
      shown += before.substr(0, before.size() - text.size());
    } else {
      char escape[8];
      shown.append(escape, std::snprintf(escape, sizeof escape, "\\x%02x", uint8_t(before[0])));
    }
  }
  return shown + "'";
}

}  // namespace

Operations::Operations(std::initializer_list<Operation> operations) {
  for (const Operation& operation : operations) all_operations()[operation.name] = operation;
}

const Operation& Operations::named(std::string_view name) {
  const auto found = all_operations().find(name);
  if (found == all_operations().end()) {
    throw std::invalid_argument("no operation is named " + std::string(name));
  }
  return found->second;
}

std::vector<std::string> Operations::names() {
  std::vector<std::string> names;
  for (const auto& entry : all_operations()) names.push_back(entry.first);
  return names;
}

Shared<uint8_t> Call::all_valid() const {
  Shared<uint8_t> valid;
  for (const Column& input : inputs) {
    if (input.size == size) {
      valid = both_valid(valid, input.valid, size);
    } else if (input.valid) {
      auto none = allocate<uint8_t>(size);
      std::memset(none.get(), 0, size);
      return none;
    }
  }
  return valid;
}

std::string shown(const Column& given, int64_t given_row) {
  const Indirect rows(given);
  const Column& column = rows.column;
  const int64_t row = rows[given_row];
  if (!column.validity()[row]) return "None";
  if (column.storage == Storage::kText) return quoted(column.texts()[row]);
  return with_any_number(column.storage, [&](auto zero) -> std::string {
    using Number = decltype(zero);
    const Number number = column.values<Number>()[row];
    if constexpr (std::is_same_v<Number, bool>) {
      return number ? "True" : "False";
    } else {
      char digits[32];
      const std::string text(digits, std::to_chars(digits, std::end(digits), number).ptr);
      const bool looks_whole = text.find_first_not_of("-0123456789") == text.npos;
      return std::is_floating_point_v<Number> && looks_whole ? text + ".0" : text;
    }
  });
}

std::string worded(std::string_view message, const std::vector<std::string>& values) {
  std::string text;
  for (size_t at = 0; at < message.size(); ++at) {
    const bool is_hole = message[at] == '{' && at + 2 < message.size() && message[at + 2] == '}' &&
                         size_t(message[at + 1] - '0') < values.size();
    if (is_hole) {
      text += values[message[at + 1] - '0'];
      at += 2;
    } else {
      text += message[at];
    }
  }
  return text;
}

}  // namespace feedline
