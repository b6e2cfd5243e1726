// The steps that lead from a record to its words. Each takes parts of the text, and passes other
// parts on. A caller has steps of its own, which share their tables with other callers.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "../buffers.h"
#include "../vectors.h"

namespace kernel {

// Several parts of one text, in their order.
struct Parts {
  // So many values after the last start, and after the last end, must be readable.
  static constexpr size_t kSpare = 7;

  const char* text;
  const uint32_t *starts, *ends;
  size_t count;

  std::string_view operator[](size_t i) const { return {text + starts[i], ends[i] - starts[i]}; }
};

// A part is valid UTF-8, is never empty, and has kScanBytes readable bytes after it.
class Receiver {
 public:
  virtual ~Receiver() = default;
  virtual void take(std::string_view part) = 0;
  virtual void take_all(const Parts& parts) {
    for (size_t i = 0; i < parts.count; ++i) take(parts[i]);
  }
};

// This follows the last step. It holds on to the words that it takes until `flush`.
class WordQueue : public Receiver {
 public:
  // `id` may be kAskLibrary, which leaves the whole record to the library.
  virtual void take_token(int32_t id) = 0;
  virtual void flush() = 0;
  virtual bool is_at_record_start() const = 0;
};

struct Wiring {
  Receiver& next;
  WordQueue& queue;
};

// Makes one caller's copy of a step.
struct StepMaker {
  std::function<std::unique_ptr<Receiver>(const Wiring&)> make;
};

class Step : public Receiver {
 protected:
  explicit Step(const Wiring& wiring) : next_(wiring.next), queue_(wiring.queue) {}

  void pass(std::string_view part) {
    if (!part.empty()) next_.take(part);
  }

  Receiver& next_;
  WordQueue& queue_;
};

template <typename Kind, typename... Settings>
StepMaker step_maker(Settings... settings) {
  return {[=](const Wiring& wiring) { return std::make_unique<Kind>(wiring, settings...); }};
}

// A step that changes the text.
class Rewriter : public Step {
 protected:
  using Step::Step;

  // Passes `rewritten_` on. A short text is copied to where it can wait in the queue.
  void pass_rewritten() {
    const size_t size = rewritten_.size();
    if (size > kKeptBytes) {
      pass({rewritten_.append(kScanBytes, '\0').data(), size});
      queue_.flush();
      if (size > kMostScratchKept) std::string().swap(rewritten_);
      return;
    }
    if (size > kKeptBytes - used_) {
      queue_.flush();
      used_ = 0;
    }
    char* const copy = kept_.get() + std::exchange(used_, used_ + size);
    std::memcpy(copy, rewritten_.data(), size);
    pass({copy, size});
  }

  std::string rewritten_;

 private:
  static constexpr size_t kKeptBytes = 1 << 14;

  const std::unique_ptr<char[]> kept_ = std::make_unique<char[]>(kKeptBytes + kScanBytes);
  size_t used_ = 0;
};

}  // namespace kernel
