#include "features/term_measures.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace feedline {
namespace {

// Numbers the distinct terms of a list from 0.
class TermSet {
 public:
  explicit TermSet(Terms terms) : sorted_(terms.begin, terms.end) {
    std::sort(sorted_.begin(), sorted_.end());
    sorted_.erase(std::unique(sorted_.begin(), sorted_.end()), sorted_.end());
  }
  int64_t size() const { return sorted_.size(); }
  int64_t find(int32_t term) const {
    const auto at = std::lower_bound(sorted_.begin(), sorted_.end(), term);
    return at != sorted_.end() && *at == term ? at - sorted_.begin() : -1;
  }

 private:
  std::vector<int32_t> sorted_;
};

double common_ratio(Terms terms, Terms others) {
  const TermSet set(others);
  const double shared =
      std::count_if(terms.begin, terms.end, [&](int32_t term) { return set.find(term) >= 0; });
  return shared ? shared / terms.size() : 0;
}

double index_of(Terms query, Terms title) {
  const int32_t* at = std::search(title.begin, title.end, query.begin, query.end);
  return query.size() && at != title.end ? at - title.begin : -1;
}

double is_equal(Terms query, Terms title) {
  return query.size() && std::equal(query.begin, query.end, title.begin, title.end);
}

double min_cover(Terms query, Terms title) {
  const TermSet set(query);
  std::vector<int64_t> held(set.size());
  int64_t lacking = set.size(), best = 0;
  for (int64_t left = 0, right = 0; set.size() && right < title.size(); ++right) {
    if (const int64_t term = set.find(title.begin[right]); term >= 0) lacking -= !held[term]++;
    for (; !lacking; ++left) {
      if (!best || right - left + 1 < best) best = right - left + 1;
      if (const int64_t term = set.find(title.begin[left]); term >= 0) lacking += !--held[term];
    }
  }
  return best;
}

// For each pair of query terms that the title holds, how close they come in it.
std::vector<int64_t> distances(Terms query, Terms title) {
  const TermSet set(query);
  std::map<int64_t, int64_t> last_seen;
  std::map<std::pair<int64_t, int64_t>, int64_t> closest;
  for (int64_t at = 0; at < title.size(); ++at) {
    const int64_t term = set.find(title.begin[at]);
    if (term < 0) continue;
    last_seen[term] = at;
    for (const auto& [other, before] : last_seen) {
      if (other == term) continue;
      int64_t& distance = closest.try_emplace(std::minmax(term, other), at - before).first->second;
      distance = std::min(distance, at - before);
    }
  }
  std::vector<int64_t> found;
  for (const auto& pair : closest) found.push_back(pair.second);
  if (found.empty()) found.push_back(title.size() + 1);
  return found;
}

double min_distance(Terms query, Terms title) {
  const auto found = distances(query, title);
  return *std::min_element(found.begin(), found.end());
}

double max_distance(Terms query, Terms title) {
  const auto found = distances(query, title);
  return *std::max_element(found.begin(), found.end());
}

double mean_distance(Terms query, Terms title) {
  const auto found = distances(query, title);
  return std::accumulate(found.begin(), found.end(), 0.0) / found.size();
}

double edit_distance(Terms from, Terms to) {
  std::vector<int64_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const int32_t* term = from.begin; term != from.end; ++term) {
    int64_t diagonal = costs[0]++;
    for (int64_t i = 1; i <= to.size(); ++i) {
      const int64_t replaced = diagonal + (*term != to.begin[i - 1]);
      diagonal = costs[i];
      costs[i] = std::min({replaced, costs[i] + 1, costs[i - 1] + 1});
    }
  }
  return costs.back();
}

}  // namespace

TermMeasure term_measure(std::string_view name) {
  if (name == "query_common_ratio") return common_ratio;
  if (name == "title_common_ratio") return [](Terms q, Terms t) { return common_ratio(t, q); };
  if (name == "is_contain") return [](Terms q, Terms t) -> double { return index_of(q, t) >= 0; };
  if (name == "is_equal") return is_equal;
  if (name == "index_of") return index_of;
  if (name == "proximity_min_cover") return min_cover;
  if (name == "proximity_min_dist") return min_distance;
  if (name == "proximity_max_dist") return max_distance;
  if (name == "proximity_avg_dist") return mean_distance;
  if (name == "edit_distance") return edit_distance;
  throw std::invalid_argument("unknown measure");
}

}  // namespace feedline
