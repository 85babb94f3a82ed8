// Decodes Examples and SequenceExamples straight into columns.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "records/fault.h"
#include "records/feature_column.h"
#include "records/locator.h"

namespace feedline {

struct WantedFeature {
  std::string key;
  Kind kind;
  Depth depth;  // `kSteps` asks for a feature list, the others for a context feature.
};

struct Decoded {
  std::shared_ptr<ArrowBatch> batch;
  std::vector<Fault> faults;
};

// Decodes records that come some at a time into one batch.
class Decoding {
 public:
  virtual ~Decoding() = default;
  virtual void add(const Records& records) = 0;
  virtual Decoded finish() = 0;
};

class ExampleDecoder : public std::enable_shared_from_this<ExampleDecoder> {
 public:
  // With `all_features` or `all_lists`, one that isn't wanted is a fault, as it would be lost.
  ExampleDecoder(std::vector<WantedFeature> wanted, bool all_features, bool all_lists);

  // Gives a row for each sound record. Safe to call from several threads.
  // A `trial` of a guessed schema ends at its first fault, which a key with no value is too.
  Decoded decode(const Records& records, bool trial = false) const;
  // For about so many records and bytes in all.
  std::unique_ptr<Decoding> start(size_t rows, size_t bytes, bool trial = false) const;

 private:
  template <bool kPext>
  class Run;

  std::vector<WantedFeature> wanted_;
  WantedKeys keys_;
  Shared<std::vector<ArrowType>> types_;
};

}  // namespace feedline
