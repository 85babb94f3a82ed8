// Examples and SequenceExamples: the fast and the portable kernels agree, a record means the same
// alone as among others, and what is decoded survives the encoder.
#include "decoding.h"
#include "example_encoder.h"
#include "example_survey.h"

namespace feedline {
namespace {

void check_decoder(const Parted& parted, const std::vector<WantedFeature>& wanted, bool strict) {
  const ExampleDecoder decoder(wanted, strict, strict);
  const Records records = parted.records();
  portable_only = false;
  const Decoded together(decoder, records);

  portable_only = true;
  std::vector<std::string> rows;
  for (size_t i = 0; i < records.size(); ++i) {
    const Exact record(text(records[i]));
    const int64_t start = 0, stop = record.held.size();
    const Decoded alone(decoder, {record.bytes(), &start, &stop, 1});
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
  const Decoded first(decoder, parted.records());
  const WrittenRecords written = encode_examples(first.batch, wanted);
  assert(Decoded(decoder, records_of(written)).rows(wanted) == first.rows(wanted));
}

}  // namespace

void fuzz(Bytes input) {
  static const auto all = wanted_features({Depth::kScalar, Depth::kList, Depth::kSteps}, true);
  const size_t choice = take_choice(input);
  const Parted parted(input);
  survey_examples(parted.records(), 20);
  check_decoder(parted, all, choice & 1);
  // With one feature wanted, the decoder takes its loop for skipping.
  check_decoder(parted, {all[choice / 2 % all.size()]}, false);
  check_encoder(parted);
}

}  // namespace feedline
