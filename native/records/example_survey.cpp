#include "records/example_survey.h"

#include <algorithm>
#include <unordered_map>

namespace feedline {
namespace {

struct Sighting {
  Kind kind = Kind::kNone;
  int64_t values = 0;
};

int64_t count_values(Kind kind, Bytes run) {
  if (kind == Kind::kBytes) return 1;
  if (kind == Kind::kFloat) return run.size() / 4;
  return std::count_if(run.begin, run.end, [](uint8_t byte) { return byte < 0x80; });
}

void look_at(Bytes feature, Sighting& sighting) {
  for_each_list(feature, [&](Kind kind, Bytes list) {
    if (kind != sighting.kind) sighting = {kind, 0};
    for_each_run(kind, list, [&](Bytes run) { sighting.values += count_values(kind, run); });
  });
}

Sighting sight(Bytes entry, Scope scope) {
  Sighting sighting;
  for_each_field(entry, 2, [&](Bytes value) {
    if (scope == kContext) return look_at(value, sighting);
    for_each_field(value, 1, [&](Bytes step) {
      if (sighting.kind == Kind::kNone) look_at(step, sighting);
    });
  });
  return sighting;
}

// A sighting is counted only once its record is over, since a later entry may replace it.
struct Tally {
  void see(size_t record, Sighting sighting) {
    if (record != latest_record) count_latest();
    latest_record = record;
    latest = sighting;
  }
  void count_latest() {
    if (latest.kind == Kind::kNone) return;
    ++feature.records_by_kind[size_t(latest.kind)];
    feature.records_not_scalar += latest.values != 1;
  }

  SurveyedFeature feature;
  size_t latest_record = 0;
  Sighting latest;
};

}  // namespace

std::vector<SurveyedFeature> survey_examples(const Records& records, size_t most_keys) {
  std::vector<SurveyedFeature> features;
  for (Scope scope : {kContext, kLists}) {
    std::unordered_map<std::string_view, Tally> tallies;
    for (size_t i = 0; i < records.size(); ++i) {
      try {
        for_each_field(records[i], scope, [&](Bytes map) {
          for_each_field(map, 1, [&](Bytes entry) {
            if (tallies.size() > most_keys) return;
            Sighting sighting = sight(entry, scope);
            tallies[text(key_of(entry))].see(i, sighting);
          });
        });
      } catch (const Malformed&) {
      }
    }
    for (auto& [key, tally] : tallies) {
      tally.count_latest();
      tally.feature.key = key;
      tally.feature.scope = scope;
      features.push_back(std::move(tally.feature));
    }
  }
  return features;
}

}  // namespace feedline
