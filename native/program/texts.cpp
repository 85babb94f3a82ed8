// Operations on text and bytes.
#include <charconv>
#include <cstdlib>

#include "core/utf8.h"
#include "program/operation.h"

namespace feedline {
namespace {

using Text = std::string_view;

Column null_if_blank(const Call& call) {
  const Texts texts = call.texts(0).texts();
  int64_t signs = 0;  // An empty text makes a difference of -1, whose sign shows. This vectorises.
  for (int64_t i = 0; i < call.size; ++i) signs |= texts.stops[i] - texts.starts[i] - 1;
  if (signs >= 0) return call[0];
  auto is_filled = [=](int64_t i) { return texts.stops[i] != texts.starts[i]; };
  return blanked(call[0], each_flag(call.size, is_filled));
}

// False only if none of the texts holds the byte. It looks at them all in one go if they lie close.
bool may_hold(Texts texts, int64_t count, char byte) {
  if (count == 0) return false;
  int64_t low = texts.starts[0], high = texts.stops[count - 1];
  if (texts.stops != texts.starts + 1) {
    int64_t total = 0;
    for (int64_t i = 0; i < count; ++i) {
      low = std::min(low, texts.starts[i]), high = std::max(high, texts.stops[i]);
      total += texts.stops[i] - texts.starts[i];
    }
    if (high - low > 16 * total + 64 * count) return true;
  }
  return std::memchr(texts.bytes + low, byte, high - low);
}

Text separator_of(const Call& call) {
  if (call.text(0).empty()) throw std::invalid_argument("the separator is empty");
  return call.text(0);
}

// (texts; separator): the list of each text's parts. A null gives a list of one null.
Column split(const Call& call) {
  const Texts texts = call.texts(0).texts();
  const Text separator = separator_of(call);
  if (!may_hold(texts, call.size, separator[0])) return even_lists_column(call.size, 1, call[0]);
  auto splits = allocate<int64_t>(call.size + 1);
  Buffer starts, stops, flags;
  *splits = 0;
  for (int64_t row = 0; row < call.size; ++row) {
    const bool valid = call[0].validity()[row];
    const Text text = valid ? texts[row] : "";
    for (size_t from = 0, at = 0; at < text.size() || from == 0; from = at + separator.size()) {
      at = std::min(text.find(separator, from), text.size());
      starts.push<int64_t>(texts.starts[row] + from), stops.push<int64_t>(texts.starts[row] + at);
      flags.push(valid);
    }
    splits.get()[row + 1] = flags.size();
  }
  const int64_t count = flags.size();
  return lists_column(
      call.size, splits,
      texts_column(count, call[0].bytes, shared<int64_t>(std::move(starts)),
                   shared<int64_t>(std::move(stops)), shared<uint8_t>(std::move(flags))));
}

// (texts; separator, whether its last place counts): structs of what stands before and after it.
// A text without one is all before, and has a null after.
Column halve(const Call& call) {
  const Column& given = call.texts(0);
  const Texts texts = given.texts();
  const Text separator = separator_of(call);
  auto stops = allocate<int64_t>(call.size), starts = allocate<int64_t>(call.size);
  auto halved = allocate<uint8_t>(call.size);
  for (int64_t i = 0, last = call.integer(1); i < call.size; ++i) {
    const size_t at = last ? texts[i].rfind(separator) : texts[i].find(separator);
    const bool found = at != Text::npos;
    halved.get()[i] = found;
    stops.get()[i] = found ? texts.starts[i] + at : texts.stops[i];
    starts.get()[i] = stops.get()[i] + found * separator.size();
  }
  const auto firsts = std::static_pointer_cast<const int64_t>(given.data);
  return struct_column(call.size,
                       {texts_column(call.size, given.bytes, firsts, stops),
                        texts_column(call.size, given.bytes, starts, given.stops, halved)},
                       given.valid);
}

// (texts; glue): joined row by row.
Column join(const Call& call) {
  TextWriter writer;
  for (const Column& part : call.inputs) part.expect(Storage::kText);
  for (int64_t row = 0; row < call.size; ++row) {
    for (const Column& part : call.inputs) {
      if (&part != &call[0]) writer.append(call.text(0));
      writer.append(part.texts()[part.size == 1 ? 0 : row]);
    }
    writer.finish_text();
  }
  return std::move(writer).finish(call.all_valid());
}

bool parse_number(Text text, double& number) {
  constexpr Text kSpaces = " \t\n\f\r";
  auto is_space = [&](char byte) { return byte <= ' ' && kSpaces.find(byte) != Text::npos; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc::result_out_of_range) {
    number = std::strtod(std::string(text).c_str(), nullptr);  // An infinity, or zero.
  }
  return error != std::errc::invalid_argument && end == text.data() + text.size();
}

Column parse_numbers(const Call& call) {
  return each_row<double>(call.size, call[0].valid, [&, texts = call.texts(0).texts()](int64_t i) {
    double number = 0;
    if (call[0].validity()[i] && !parse_number(texts[i], number)) {
      throw BadRow{i, "expected a number, found " + shown(call[0], i)};
    }
    return number;
  });
}

// (bytes; message that shows them): the same, if they are UTF-8.
Column expect_utf8(const Call& call) {
  const int64_t row =
      first_bad(call.size, call[0].validity(),
                [texts = call.texts(0).texts()](int64_t i) { return !is_utf8(texts[i]); });
  if (row >= 0) throw BadRow{row, worded(call.text(0), {shown(call[0], row)})};
  return call[0];
}

template <class To, To (*kFunction)(Text, Text)>
Column of_text(const Call& call) {
  const Text part = call.settings.empty() ? Text() : call.text(0);
  return each_row<To>(call.size, call[0].valid, [=, texts = call.texts(0).texts()](int64_t i) {
    return kFunction(texts[i], part);
  });
}

bool starts_with(Text text, Text part) { return text.substr(0, part.size()) == part; }
bool ends_with(Text text, Text part) {
  return text.size() >= part.size() && text.substr(text.size() - part.size()) == part;
}
bool holds(Text text, Text part) { return text.find(part) != Text::npos; }
int64_t count_bytes(Text text, Text) { return text.size(); }
int64_t count_characters(Text text, Text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

// (texts; words): the position of each among the words, or null.
Column find_words(const Call& call) {
  auto positions = allocate<int64_t>(call.size);
  auto found = allocate<uint8_t>(call.size);
  call.setting<Shared<WordIndex>>(0)->find_each(
      call.texts(0).texts(), call.size, [&](int64_t i, int64_t position, uint64_t) {
        positions.get()[i] = position, found.get()[i] = position >= 0 && call[0].validity()[i];
      });
  Column column = numbers_column(call.size, positions);
  column.set_validity(found);
  return column;
}

// The address and length of each text, which makes it an item of fixed width like any number.
Column views(const Call& call) {
  auto pairs = allocate<int64_t>(2 * call.size);
  for (int64_t i = 0; i < call.size; ++i) {
    const Text text = call.texts(0).texts()[i];
    pairs.get()[2 * i] = reinterpret_cast<intptr_t>(text.data());
    pairs.get()[2 * i + 1] = text.size();
  }
  return {Storage::kFixed, call.size, 16, call[0].valid, pairs, {}, call[0].bytes, {}};
}

const Operations operations{
    {"print", [](const Call& call) { return printed(call[0]); }},
    {"null_if_blank", null_if_blank},
    {"split", split},
    {"halve", halve},
    {"join", join, Inputs::kOneOrAll},
    {"parse_numbers", parse_numbers},
    {"expect_utf8", expect_utf8},
    {"starts_with", of_text<bool, starts_with>},
    {"ends_with", of_text<bool, ends_with>},
    {"match_substring", of_text<bool, holds>},
    {"binary_length", of_text<int64_t, count_bytes>},
    {"utf8_length", of_text<int64_t, count_characters>},
    {"find_words", find_words},
    {"views", views},
};

}  // namespace
}  // namespace feedline
