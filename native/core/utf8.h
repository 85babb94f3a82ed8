// Reading UTF-8.
#pragma once

#include <cstdint>
#include <string_view>

namespace feedline {

// Takes a character from the front of a text that is not empty. Returns its code, or -1 and takes
// one byte if it is malformed.
inline int32_t take_character(std::string_view& text) {
  const uint8_t first = text[0];
  text.remove_prefix(1);
  if (first < 0x80) return first;
  const size_t more = first >= 0xF0 ? 3 : first >= 0xE0 ? 2 : 1;
  if (first < 0xC2 || first > 0xF4 || more > text.size()) return -1;
  int32_t code = first & (0x3F >> more);
  for (size_t i = 0; i < more; ++i) {
    if ((text[i] & 0xC0) != 0x80) return -1;
    code = code << 6 | (text[i] & 0x3F);
  }
  const int32_t least = more == 3 ? 0x10000 : more == 2 ? 0x800 : 0x80;
  if (code < least || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return -1;
  text.remove_prefix(more);
  return code;
}

inline bool is_ascii(std::string_view text) {
  uint8_t seen = 0;
  for (char byte : text) seen |= byte;
  return seen < 0x80;
}

inline bool is_utf8(std::string_view text) {
  if (is_ascii(text)) return true;
  while (!text.empty()) {
    if (take_character(text) < 0) return false;
  }
  return true;
}

}  // namespace feedline
