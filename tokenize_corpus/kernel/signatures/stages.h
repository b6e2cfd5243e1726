// The three steps that remove documents: sign, match and decide.
//
// Each document has a rank. Of two that are alike, the one with the lower rank stays. A rank is the
// document's number, plus the number of documents for each tier before its own. What earlier mixes
// took is in the first tiers. Those mixes hold it for good, even if this one removes it.
#pragma once

#include <memory>
#include <unordered_map>
#include <utility>

#include "benchmarks.h"
#include "minhash.h"

namespace signatures {

// An entry says something about one document, and entries with equal keys are matched. The number
// of its words tells its kind: a benchmark item; the low half of the content hash, whose high half
// is the key; or that half and the signature, under the key of one band.
constexpr size_t kItemWords = 1, kHashWords = 2, kBandWords = kHashWords + kSignatureWords;

struct Entries {
  std::vector<uint64_t> keys, ranks;
  std::vector<int64_t> lengths;
  std::vector<uint32_t> words;

  void add(uint64_t key, uint64_t rank, const uint32_t* first, size_t length) {
    keys.push_back(key);
    ranks.push_back(rank);
    lengths.push_back(length);
    words.insert(words.end(), first, first + length);
  }
};

// In the order in which they count. kHasCopies is no reason: it only informs the decider.
enum Reason : uint8_t { kKept, kBenchmark, kExact, kNear, kHasCopies };

// A document's rank, and the benchmark item or the lower rank that it may be removed for.
struct Pairs {
  std::vector<uint64_t> ranks, partners;
  std::vector<uint8_t> reasons;

  void add(uint64_t rank, uint64_t partner, uint8_t reason) {
    ranks.push_back(rank);
    partners.push_back(partner);
    reasons.push_back(reason);
  }
};

class Signer {
 public:
  Signer(bool finds_copies, std::optional<double> similarity, std::shared_ptr<Benchmarks> items,
         uint64_t taken_ranks)
      : finds_copies_(finds_copies),
        taken_ranks_(taken_ranks),
        band_width_(similarity ? band_width(*similarity) : 0),
        benchmarks_(std::move(items)),
        recent_(band_width_ ? kRecentSlots : 0) {}

  void sign(Document document, uint64_t rank, Entries& entries) {
    if (benchmarks_ || band_width_) hash_grams(document, grams_);
    if (const auto item = benchmarks_ ? benchmarks_->item_in(grams_, scratch_) : std::nullopt) {
      entries.add(scrambled(rank), rank, &*item, kItemWords);
      // No mix will hold it, so no other document may go for being like it.
      if (rank >= taken_ranks_) return;
    }
    if (!finds_copies_) return;
    const ContentHash hash = content_hash(document);
    uint32_t words[kBandWords];
    std::memcpy(words, &hash.low, sizeof hash.low);
    entries.add(hash.high, rank, words, kHashWords);
    if (!band_width_ || grams_.empty() || is_recent_copy(hash, rank)) return;
    const Sketch sketch = sketch_of(grams_);
    write_signature(sketch, words + kHashWords);
    for (size_t band = 0; band < kBands; ++band) {
      entries.add(band_key(sketch, band, band_width_), rank, words, kBandWords);
    }
  }

 private:
  static constexpr size_t kRecentSlots = 1 << 16;

  // The matcher ignores the bands of an exact copy. Leaving them out keeps a million copies small.
  bool is_recent_copy(ContentHash hash, uint64_t rank) {
    auto& [seen, seen_rank] = recent_[hash.high % kRecentSlots];
    if (seen == hash && seen_rank < rank) return true;
    seen = hash, seen_rank = rank;
    return false;
  }

  bool finds_copies_;
  uint64_t taken_ranks_;
  size_t band_width_;
  std::shared_ptr<Benchmarks> benchmarks_;
  std::vector<std::pair<ContentHash, uint64_t>> recent_;
  std::vector<uint64_t> grams_;
  Benchmarks::Scratch scratch_;
};

struct Member {
  uint64_t rank, low_hash;
  const uint32_t* words;
};

// Pairs the documents of a group, which are the entries of one kind that have one key.
class Matcher {
 public:
  explicit Matcher(double similarity) : values_needed_(values_needed(similarity)) {}

  void match(std::vector<Member>& group, size_t words, Pairs& pairs) {
    if (words == kItemWords) {
      for (const Member& member : group) pairs.add(member.rank, member.words[0], kBenchmark);
    } else if (group.size() > 1) {
      for (Member& member : group) std::memcpy(&member.low_hash, member.words, sizeof(uint64_t));
      std::sort(group.begin(), group.end(), [](const Member& a, const Member& b) {
        return std::tie(a.low_hash, a.rank) < std::tie(b.low_hash, b.rank);
      });
      words == kHashWords ? match_copies(group, pairs) : match_band(group, pairs);
    }
  }

 private:
  // Shared boilerplate makes huge groups, in which not every two members can be compared. A member
  // is compared with the first few, with those just before it, and with the first and the latest
  // that have any one word of its signature. That finds the close ones among a crowd.
  static constexpr size_t kFirstCompared = 4, kLatestCompared = 32;
  static constexpr size_t kMostPartners = 8;

  static void match_copies(const std::vector<Member>& group, Pairs& pairs) {
    for (size_t first = 0, at = 1; at < group.size(); ++at) {
      if (group[at].low_hash != group[first].low_hash) {
        first = at;
        continue;
      }
      if (at == first + 1) pairs.add(group[first].rank, 0, kHasCopies);
      pairs.add(group[at].rank, group[first].rank, kExact);
    }
  }

  void match_band(std::vector<Member>& group, Pairs& pairs) {
    const auto is_copy = [](const Member& a, const Member& b) { return a.low_hash == b.low_hash; };
    group.erase(std::unique(group.begin(), group.end(), is_copy), group.end());
    std::sort(group.begin(), group.end(),
              [](const Member& a, const Member& b) { return a.rank < b.rank; });
    const bool is_large = group.size() > kFirstCompared + kLatestCompared;
    std::unordered_map<uint64_t, std::pair<size_t, size_t>> holders;
    std::vector<bool> may_stay(group.size());
    for (size_t at = 0; at < group.size(); ++at) {
      const uint32_t* signature = group[at].words + kHashWords;
      candidates_.clear();
      for (size_t other = 0; other < std::min(at, kFirstCompared); ++other)
        candidates_.push_back(other);
      for (size_t back = std::min(at, kLatestCompared); back; --back)
        candidates_.push_back(at - back);
      for (uint64_t word = 0; is_large && word < kSignatureWords; ++word) {
        if (const auto held = holders.find(word << 32 | signature[word]); held != holders.end()) {
          candidates_.insert(candidates_.end(), {held->second.first, held->second.second});
        }
      }
      keep_distinct(candidates_);
      // Only a partner that stays counts, so those that are likely to stay come first.
      partners_.clear();
      may_stay[at] = true;
      for (const size_t other : candidates_) {
        const int agreeing = agreeing_values(signature, group[other].words + kHashWords);
        if (agreeing < values_needed_) continue;
        partners_.emplace_back(!may_stay[other] && other >= kFirstCompared, -agreeing, other);
        if (may_stay[other]) may_stay[at] = false;
      }
      std::sort(partners_.begin(), partners_.end());
      partners_.resize(std::min(partners_.size(), kMostPartners));
      for (const auto& partner : partners_) {
        pairs.add(group[at].rank, group[std::get<2>(partner)].rank, kNear);
      }
      for (uint64_t word = 0; is_large && may_stay[at] && word < kSignatureWords; ++word) {
        holders.try_emplace(word << 32 | signature[word], at, at).first->second.second = at;
      }
    }
  }

  int values_needed_;
  std::vector<size_t> candidates_;
  std::vector<std::tuple<bool, int, size_t>> partners_;
};

// Goes through all documents by rank. One goes only if its partner stays, so a chain of small edits
// is not one cluster. A document's number is its rank modulo the number of documents.
class Decider {
 public:
  // A reason, and the benchmark item or the number of the document that stays.
  using Cause = std::pair<uint8_t, uint64_t>;

  explicit Decider(uint64_t documents) : documents_(documents), reasons_(documents / 4 + 1) {}

  uint64_t documents() const { return documents_; }

  uint8_t reason_of(uint64_t document) const {
    return reasons_[document / 4] >> document % 4 * 2 & 3;
  }

  // `causes` has the reason and the partner of all pairs of this rank.
  void decide(uint64_t rank, std::vector<Cause>& causes, Pairs& removed) {
    std::sort(causes.begin(), causes.end());
    const uint64_t document = rank % documents_;
    for (auto [reason, partner] : causes) {
      if (reason == kHasCopies) return;
      if (reason != kBenchmark) {
        const bool is_in_earlier_tier = partner / documents_ < rank / documents_;
        partner %= documents_;
        if (reason_of(partner) && !is_in_earlier_tier) {
          if (reason == kNear) continue;
          reason = kNear, partner = replaced_by_.at(partner);
        }
      }
      if (causes.back().first == kHasCopies) replaced_by_[document] = partner;
      reasons_[document / 4] |= reason << document % 4 * 2;
      count(partner << 1 | (reason == kBenchmark));
      return removed.add(document, partner, reason);
    }
  }

  // Returns how many documents each removed, whether it is a benchmark item, and its number.
  std::vector<std::tuple<uint64_t, bool, uint64_t>> most_matched(size_t wanted) const {
    std::vector<std::tuple<uint64_t, bool, uint64_t>> all;
    for (const auto& [key, count] : counts_) all.emplace_back(count, key & 1, key >> 1);
    std::sort(all.begin(), all.end(), [](const auto& a, const auto& b) {
      return std::get<0>(a) != std::get<0>(b) ? std::get<0>(a) > std::get<0>(b) : a < b;
    });
    all.resize(std::min(all.size(), wanted));
    return all;
  }

 private:
  static constexpr size_t kMostCounted = 1 << 16;

  // To bound the memory, the rarer half is forgotten when there are too many. So a count may be a
  // little low, but never too high.
  void count(uint64_t key) {
    ++counts_[key];
    if (counts_.size() < kMostCounted) return;
    std::vector<uint64_t> counts;
    for (const auto& each : counts_) counts.push_back(each.second);
    const auto middle = counts.begin() + counts.size() / 2;
    std::nth_element(counts.begin(), middle, counts.end());
    for (auto each = counts_.begin(); each != counts_.end();) {
      each = each->second <= *middle ? counts_.erase(each) : std::next(each);
    }
  }

  uint64_t documents_;
  // Two bits for each document.
  std::vector<uint8_t> reasons_;
  // For a near copy that has exact copies of its own: the document that stays in its place.
  std::unordered_map<uint64_t, uint64_t> replaced_by_;
  std::unordered_map<uint64_t, uint64_t> counts_;
};

}  // namespace signatures
