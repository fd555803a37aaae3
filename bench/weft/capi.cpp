// The C interface's allocation and barrier beside the C++ calls. Each ratio is C's time over C++'s, of the best of
// several turns. The C side is the header's inline functions, which compile to the same code in either language.
#include <weft/weft.h>

#include <algorithm>
#include <array>
#include <string>
#include <weft/weft.hpp>

#include "bench/harness/harness.hpp"

namespace bench::c_interface {
namespace {

struct InCpp {
  struct Node {
    weft::Ptr<Node> left, right;
  };
  using Link = weft::Ptr<Node>;

  [[gnu::always_inline]] static Link make() { return weft::make<Node>(); }
  [[gnu::always_inline]] static void store(Link& slot, const Link& value) { slot = value; }
};

struct InC {
  struct Node {
    Node *left, *right;
  };
  using Link = Node*;

  [[gnu::always_inline]] static Link make() {
    auto* node = static_cast<Node*>(weft_alloc(sizeof(Node)));
    check(node != nullptr, "there is memory");
    return node;
  }
  [[gnu::always_inline]] static void store(Link& slot, Link value) { weft_store(&slot, value); }
};

template <class In>
[[gnu::noinline]] void allocate(Int n) {
  for (Int i = 0; i < n; ++i) {
    const typename In::Link node = In::make();
    asm volatile("" : : "r"(&*node));
  }
}

template <class In>
[[gnu::noinline]] void overwrite(Int n) {
  std::array<typename In::Link, 64> nodes;
  for (auto& node : nodes) node = In::make();
  for (std::size_t i = 0; i < static_cast<std::size_t>(n); ++i) In::store(nodes[i % 64]->left, nodes[i / 64 % 64]);
  check(nodes[0]->left != nullptr, "the stores were made");
}

template <class In>
typename In::Link grow(int depth) {
  typename In::Link node = In::make();
  if (depth > 0) {
    In::store(node->left, grow<In>(depth - 1));
    In::store(node->right, grow<In>(depth - 1));
  }
  return node;
}

// Both together, with a live tree for the collector to mark meanwhile.
template <class In>
void trees(Int n) {
  constexpr int kDepth = 14;
  typename In::Link kept{};
  for (Int made = 0; made < n; made += 2 << kDepth) kept = grow<In>(kDepth);
  check(kept != nullptr && kept->right != nullptr, "the tree is whole");
}

void compare(const std::string& name, Int n, void (*in_c)(Int), void (*in_cpp)(Int)) {
  Milliseconds c = Milliseconds::max();
  Milliseconds cpp = c;
  for (int turn = 0; turn < 9; ++turn) {
    c = std::min(c, time_of([&] { in_c(n); }));
    cpp = std::min(cpp, time_of([&] { in_cpp(n); }));
  }
  report(name + "_c", c.count() * 1e6 / static_cast<double>(n), "ns/op");
  report(name + "_cpp", cpp.count() * 1e6 / static_cast<double>(n), "ns/op");
  report(name + "_ratio", c / cpp, "x");
}

void capi(Int n) {
  compare("alloc", n, allocate<InC>, allocate<InCpp>);
  compare("store", n, overwrite<InC>, overwrite<InCpp>);
  compare("trees", n, trees<InC>, trees<InCpp>);
}

const Workload kCapi("capi", 5'000'000, capi);

}  // namespace
}  // namespace bench::c_interface
