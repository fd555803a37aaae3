// Unwinds many suspended stacks quickly, when most of them are alike.
//
// Unwinding is a function of a few words of the stack: a frame's PC fixes its size, and so where the next return
// address lies. The exception is a frame of variable size (alloca, or extra alignment), which a saved frame pointer
// measures. After a real unwind the cache notes the offsets and values of all those words. Any stack that has the same
// values at the same offsets would, frame by frame, unwind to the same PCs.
#pragma once

#include <cstdint>
#include <memory>

#include "base/metadata.hpp"
#include "base/unwind.hpp"

namespace weft::base {

// For one thread at a time. It allocates only metadata, so a critical section may use it. It must not outlive a
// dlclose.
class UnwindCache {
 public:
  using StackId = std::uint32_t;  // Counts from 0. Two stacks have the same id exactly if they have the same PCs.

  UnwindCache();
  UnwindCache(const UnwindCache&) = delete;
  UnwindCache& operator=(const UnwindCache&) = delete;
  ~UnwindCache();

  // `top` is the end of the stack that holds `context`. Pass null if that is unknown, as for a context saved on a
  // signal stack: it is then unwound in full.
  StackId unwind(const void* context, const void* top);

  // The id of a stack that was unwound some other way.
  StackId intern(Pcs pcs);

  // Valid as long as the cache.
  [[nodiscard]] Pcs pcs(StackId id) const { return stacks_[id]; }
  [[nodiscard]] std::size_t size() const { return stacks_.size(); }

  // How often unwind() had to run the unwinder.
  [[nodiscard]] std::size_t misses() const { return misses_; }

 private:
  struct Node;

  std::unique_ptr<Node> root_;
  MetadataMap<MetadataVector<std::uintptr_t>, StackId> ids_;
  MetadataVector<Pcs> stacks_;  // The keys of `ids_`.
  std::size_t misses_ = 0;
};

}  // namespace weft::base
