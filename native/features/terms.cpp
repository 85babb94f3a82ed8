// Operations that compare two lists of terms, or two texts.
#include "core/utf8.h"
#include "features/term_measures.h"
#include "program/operation.h"

namespace feedline {
namespace {

Terms terms_of(const std::vector<int32_t>& codes) {
  return {codes.data(), codes.data() + codes.size()};
}

// (lists of texts, lists of texts; the measure's name). Null where either list is empty.
Column measure_terms(const Call& call) {
  const TermMeasure measure = term_measure(call.text(0));
  const Indirect rows[] = {Indirect(call[0]), Indirect(call[1])};
  const Column terms[] = {unpicked(rows[0].column.expect(Storage::kList).child()),
                          unpicked(rows[1].column.expect(Storage::kList).child())};
  auto valid = allocate<uint8_t>(call.size);
  std::vector<std::string_view> seen;
  std::vector<int32_t> codes[2];
  Column results = each_row<double>(call.size, {}, [&](int64_t row) {
    auto length = [&](int side) { return rows[side].column.splits().length(rows[side][row]); };
    WordSlots slots(length(0) + length(1));
    seen.clear();
    for (int side : {0, 1}) {
      codes[side].clear();
      for (int64_t i = 0, first = rows[side].column.splits()[rows[side][row]]; i < length(side);
           ++i) {
        const auto term = seen.emplace_back(terms[side].expect(Storage::kText).texts()[first + i]);
        codes[side].push_back(slots.add(fingerprint64(term), seen.size() - 1,
                                        [&](int64_t at) { return seen[at] == term; }));
      }
    }
    valid.get()[row] = length(0) && length(1);
    return measure(terms_of(codes[0]), terms_of(codes[1]));
  });
  results.set_validity(valid);
  return results;
}

// (texts, texts; whether it counts bytes and not characters): Levenshtein's distance.
Column edit_distance(const Call& call) {
  const TermMeasure measure = term_measure("edit_distance");
  const bool by_byte = call.integer(0);
  std::vector<int32_t> units[2];
  return each_row<double>(call.size, call.all_valid(), [&](int64_t row) {
    for (int side : {0, 1}) {
      const std::string_view whole = call.texts(side).texts()[row];
      units[side].assign(whole.begin(), by_byte ? whole.end() : whole.begin());
      for (auto text = whole; !by_byte && !text.empty();)
        units[side].push_back(take_character(text));
    }
    return measure(terms_of(units[0]), terms_of(units[1]));
  });
}

const Operations operations{{"measure_terms", measure_terms, Inputs::kIndirect},
                            {"edit_distance", edit_distance}};

}  // namespace
}  // namespace feedline
