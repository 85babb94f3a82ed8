#include "features/delimited_values.h"

#include <unordered_map>

namespace feedline {

using Text = std::string_view;

Buffer split_texts(const TextArray& texts, Text separator, TextBuffers& parts) {
  Buffer splits;
  splits.push<int64_t>(0);
  parts.bytes.room(texts.offsets[texts.size] - texts.offsets[0]);
  for (int64_t i = 0; i < texts.size; ++i) {
    Text rest = texts[i];
    for (size_t at; (at = rest.find(separator)) != Text::npos;) {
      parts.add(rest.substr(0, at));
      rest.remove_prefix(at + separator.size());
    }
    parts.add(rest);
    splits.push(parts.size());
  }
  return splits;
}

Buffer halve_texts(const TextArray& texts, Text separator, bool at_last, TextBuffers& keys,
                   TextBuffers& values) {
  Buffer halved(texts.size);
  for (int64_t i = 0; i < texts.size; ++i) {
    const Text text = texts[i];
    const size_t at = at_last ? text.rfind(separator) : text.find(separator);
    halved.data()[i] = at != Text::npos;
    keys.add(text.substr(0, at));
    values.add(text.substr(at == Text::npos ? text.size() : at + separator.size()));
  }
  return halved;
}

Buffer find_keys(const TextArray& keys, const int64_t* maps, const TextArray& held,
                 const int64_t* splits) {
  // An index pays only for a long map that is asked often.
  constexpr int64_t kLong = 32, kOften = 16;
  Buffer found(keys.size * sizeof(int64_t));
  int64_t* places = found.data<int64_t>();
  for (int64_t first = 0, end = 0; first < keys.size; first = end) {
    while (end < keys.size && maps[end] == maps[first]) ++end;
    const int64_t low = splits[maps[first]], high = splits[maps[first] + 1];
    if (high - low > kLong && end - first > kOften) {
      std::unordered_map<Text, int64_t> index(high - low);
      for (int64_t at = low; at < high; ++at) index[held[at]] = at;
      for (int64_t i = first; i < end; ++i) {
        const auto entry = index.find(keys[i]);
        places[i] = entry == index.end() ? -1 : entry->second;
      }
      continue;
    }
    for (int64_t i = first; i < end; ++i) {
      const Text key = keys[i];
      int64_t at = high - 1;
      while (at >= low && held[at] != key) --at;
      places[i] = at < low ? -1 : at;
    }
  }
  return found;
}

}  // namespace feedline
