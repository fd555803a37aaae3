// What a goroutine passes on to those that it starts.
//
// A Heritage is a managed object that never changes, so starting a goroutine copies one word, and whoever can keep a
// goroutine still (its own signal handlers too) may read it. A change is a new Heritage, for the length of a call.
#pragma once

#include <string_view>
#include <weft/gc/array.hpp>
#include <weft/rt/labels.hpp>

#include "rt/goroutine/goroutine.hpp"

namespace weft::rt {

class Bubble;

// One call of check_leaks().
struct LeakScope {
  using InertType = LeakScope;

  base::Relaxed<std::uint32_t> clean_stacks;  // given to its goroutines so far
};

struct Heritage {
  Ptr<Bubble> bubble;
  Ptr<LeakScope> leak_scope;  // the innermost
  Array<Label> labels;        // sorted by key, each key once
  Array<char> label_text;     // what the labels refer to: each key and value, after its size
};

// Null if there is nothing to inherit.
inline const Heritage* heritage_of(const Goroutine& goroutine) {
  return static_cast<const Heritage*>(goroutine.heritage);
}

// Its labels in one piece, which a profile can copy and compare. Null has none.
inline std::string_view label_text(const Heritage* heritage) {
  return heritage != nullptr ? std::string_view(heritage->label_text.data(), heritage->label_text.size()) : "";
}
// Takes the first label off such a text.
Label take_label(std::string_view& text);

// That of a plain thread, or of code inside blocking().
const Heritage* thread_heritage();

inline const Heritage* current_heritage() {
  const Goroutine* goroutine = current_goroutine();
  return goroutine != nullptr ? heritage_of(*goroutine) : thread_heritage();
}

// Gives the calling goroutine or thread another heritage until this goes.
class HeritageScope {
 public:
  explicit HeritageScope(Ptr<const Heritage> heritage);
  ~HeritageScope();
  HeritageScope(const HeritageScope&) = delete;
  HeritageScope& operator=(const HeritageScope&) = delete;

 private:
  Ptr<const Heritage> inner_;
  Ptr<const Heritage> outer_;
};

// A copy of the caller's heritage, to be changed and then given to a HeritageScope.
Ptr<Heritage> copy_heritage();

}  // namespace weft::rt
