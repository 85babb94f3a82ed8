// Operations on every combination of the values of several lists. The last list varies fastest.
#include "program/operation.h"

namespace feedline {
namespace {

constexpr int64_t kMostAtOnce = 1 << 28;

std::string with_commas(double number) {
  char digits[400];
  std::string text(digits, std::snprintf(digits, sizeof digits, "%.0f", number));
  for (int at = text.size() - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

// For each input, the value that it gives to each combination; and how they fall into rows.
struct Combinations {
  // The first setting is the most that a row may have.
  explicit Combinations(const Call& call) {
    std::vector<Indirect> inputs;
    for (const Column& input : call.inputs) inputs.emplace_back(input);
    bool one_each = true;
    for (const Indirect& input : inputs)
      one_each &= input.column.expect(Storage::kList).is_one_each();
    if (one_each) {
      lists = even_lists_column(call.size, 1, {Storage::kInt64, call.size, 0, {}, {}, {}, {}, {}});
      for (const Column& input : call.inputs) parts.push_back(unpicked(input).child());
      return;
    }
    const std::shared_ptr<int64_t> splits = measure(call, inputs);
    const int64_t total = splits.get()[call.size];
    lists = lists_column(call.size, splits, {Storage::kInt64, total, 0, {}, {}, {}, {}, {}});
    std::vector<int64_t> runs(call.size, 1);  // How long each value of the input stays.
    parts.resize(inputs.size());
    for (size_t part = inputs.size(); part--;) {
      const Splits held = inputs[part].column.splits();
      auto picks = allocate<int64_t>(total);
      int64_t* out = picks.get();
      for (int64_t row = 0; row < call.size; ++row) {
        const int64_t first = held[inputs[part][row]], length = held.length(inputs[part][row]);
        const int64_t *end = picks.get() + splits.get()[row + 1], run = runs[row];
        if (out != end) runs[row] *= length;
        while (out != end) {
          for (int64_t i = first; i < first + length; ++i) out = std::fill_n(out, run, i);
        }
      }
      const Column values = unpicked(inputs[part].column.child());
      parts[part] = {Storage::kPicked, total, 0, {}, picks, {}, {}, values};
    }
  }

  static std::shared_ptr<int64_t> measure(const Call& call, const std::vector<Indirect>& inputs) {
    std::vector<double> sizes(call.size, 1);
    for (const Indirect& input : inputs) {
      const Splits held = input.column.splits();
      for (int64_t row = 0; row < call.size; ++row) {
        sizes[row] = std::min(sizes[row] * held.length(input[row]), 1e200);
      }
    }
    auto splits = allocate<int64_t>(call.size + 1);
    int64_t total = *splits = 0;
    for (int64_t row = 0, most = call.integer(0); row < call.size; ++row) {
      if (sizes[row] > most || total + sizes[row] > kMostAtOnce) {
        const auto largest = std::max_element(sizes.begin(), sizes.end());
        throw BadRow{largest - sizes.begin(),
                     "the row has " + with_commas(*largest) + " combinations; a row may have " +
                         with_commas(most) + ", and the rows that are computed together " +
                         with_commas(kMostAtOnce) +
                         ". Cross slices of the lists, or raise max_combinations="};
      }
      splits.get()[row + 1] = total += int64_t(sizes[row]);
    }
    return splits;
  }

  int64_t count() const { return lists.child().size; }

  Column lists;
  std::vector<Column> parts;
};

// (lists of 64-bit integers; most in a row, key): chained by TensorFlow's FingerprintCat64.
Column cross_hashes(const Call& call) {
  constexpr uint64_t kFactor = 0xC6A4A7935BD1E995;
  const Combinations combinations(call);
  const int64_t count = combinations.count();
  auto hashes = allocate<uint64_t>(count);
  uint64_t* out = hashes.get();
  std::fill_n(out, count, call.integer(1));
  for (const Column& part : combinations.parts) {
    const Indirect rows(part);
    with_type<int64_t, uint64_t>(rows.column.storage, [](auto) {});  // Throws for other types.
    const uint64_t* values = rows.column.values<uint64_t>();
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t value = farm::mix(values[rows[i]] * kFactor) * kFactor;
      out[i] = farm::mix(farm::mix((out[i] ^ kFactor ^ value) * kFactor) * kFactor);
    }
  }
  return holding(combinations.lists, numbers_column(count, hashes));
}

// (lists of texts; most in a row, glue): joined.
Column cross_texts(const Call& call) {
  const Combinations combinations(call);
  const std::vector<Indirect> parts(combinations.parts.begin(), combinations.parts.end());
  for (const Indirect& part : parts) part.column.expect(Storage::kText);
  const std::string_view glue = call.text(1);
  TextWriter writer;
  for (int64_t i = 0; i < combinations.count(); ++i) {
    for (const Indirect& part : parts) {
      if (&part != &parts[0]) writer.append(glue);
      writer.append(part.column.texts()[part[i]]);
    }
    writer.finish_text();
  }
  return holding(combinations.lists, std::move(writer).finish());
}

const Operations operations{{"cross_hashes", cross_hashes, Inputs::kIndirect},
                            {"cross_texts", cross_texts, Inputs::kIndirect}};

}  // namespace
}  // namespace feedline
