// Examples and SequenceExamples: the fast and the portable kernels agree, a record means the same
// alone as among others, and what is decoded survives the encoder.
#include <deque>

#include "decoding.h"
#include "records/example_encoder.h"
#include "records/example_survey.h"

namespace feedline {
namespace {

struct Setup {
  Setup(std::vector<WantedFeature> features, bool strict)
      : wanted(std::move(features)), decoder(wanted, strict, strict) {}

  std::vector<WantedFeature> wanted;
  ExampleDecoder decoder;
};

// All features, lax and strict, and then each alone, so that the others are skipped.
std::deque<Setup> all_setups() {
  const auto all = wanted_features({Depth::kScalar, Depth::kList, Depth::kSteps}, true);
  std::deque<Setup> setups;
  for (bool strict : {false, true}) setups.emplace_back(all, strict);
  for (const WantedFeature& feature : all) setups.emplace_back(std::vector{feature}, false);
  return setups;
}

void check_decoder(const Parted& parted, const Setup& setup) {
  const auto& [wanted, decoder] = setup;
  const Records records = parted.records();
  portable_only = false;
  const Exported together(decoder, records);

  portable_only = true;
  std::vector<std::string> rows;
  for (size_t i = 0; i < records.size(); ++i) {
    // A map with an unknown field means nothing, but keeps the record out of a tile.
    const Exact record(std::string("\x0A\x02\x48\x01").append(text(records[i])));
    const int64_t start = 0, stop = record.held.size();
    const Exported alone(decoder, {record.bytes(), &start, &stop, 1});
    if (alone.faults.empty()) {
      rows.push_back(alone.rows(wanted)[0]);
    } else {
      const Fault& fault = together.faults.at(i - rows.size());
      assert(fault.record == int64_t(i) && fault.cause == alone.faults[0].cause);
    }
  }
  assert(rows == together.rows(wanted));
}

void check_encoder(const Parted& parted) {
  static const auto wanted = wanted_features({Depth::kList, Depth::kSteps}, false);
  static const ExampleDecoder decoder(wanted, false, false);
  const Exported first(decoder, parted.records());
  const WrittenRecords written = encode_examples(first.batch, wanted);
  assert(Exported(decoder, records_of(written)).rows(wanted) == first.rows(wanted));
}

}  // namespace

void fuzz(Bytes input) {
  static const auto setups = all_setups();
  const size_t choice = take_choice(input);
  const Parted parted(input);
  survey_examples(parted.records(), 20);
  check_decoder(parted, setups[choice & 1]);
  check_decoder(parted, setups[2 + choice / 2 % (setups.size() - 2)]);
  check_encoder(parted);
}

}  // namespace feedline
