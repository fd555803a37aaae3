// A wrong "inert" silently skips a destructor, so most of these are traps.
#include <any>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "tests/types/support.hpp"

namespace weft::test::inert {

using detail::is_inert;
using P = Ptr<int>;

// clang-format off
// NOLINTBEGIN(modernize-*, performance-*, bugprone-*)
template <class Field> struct Only { Field field; };
template <class Field> struct First { Field field; P p; };
template <class Field> struct Last { P p; int n; Field field; };
template <class Field> struct InArray { P p; Field fields[3]; };
template <class Field> struct Nested { Last<Field> inner; P p; };
template <class Field> struct Derived : Field { P p; };
template <class Field> struct Overlaid { P p; [[no_unique_address]] Field field; };
template <class Field> struct AfterMany { P many[70]; Field field; };
template <class Field> Field some() noexcept;
template <class Field> struct Defaulted { P p; Field field = some<Field>(); };
template <class Field> struct DefaultedTwice { P p; Field field = some<Field>(); Field again = some<Field>(); };

// Every way of holding a T gets this answer.
template <class T, bool Expected>
constexpr bool always() {
  static_assert(is_inert<T>() == Expected);
  static_assert(is_inert<const T[2]>() == Expected);
  static_assert(is_inert<First<T>>() == Expected);
  static_assert(is_inert<Last<T>>() == Expected);
  static_assert(is_inert<Last<const T>>() == Expected || Expected);
  static_assert(is_inert<InArray<T>>() == Expected);
  static_assert(is_inert<Nested<T>>() == Expected);
  static_assert(is_inert<Overlaid<T>>() == Expected);
  static_assert(is_inert<Defaulted<T>>() == Expected);
  static_assert(is_inert<DefaultedTwice<T>>() == Expected);
  static_assert(is_inert<Last<Vector<T>>>() == Expected);
  static_assert(is_inert<Map<int, T>>() == Expected);
  static_assert(is_inert<std::optional<T>>() == Expected);
  static_assert(is_inert<std::pair<P, std::array<T, 2>>>() == Expected);
  return true;
}
template <class... T> constexpr bool kNever = (always<T, false>() && ...);
template <class... T> constexpr bool kAlways = (always<T, true>() && ...);

enum class Colour { kRed };
struct Plain { P left, right; int n = 3; double x; Colour colour; void (*f)(); };
struct Bits { P p; unsigned a : 3; unsigned b : 5; };
struct Empty {};
struct Tree { Vector<Ptr<Tree>> kids; Vector<Tree> more; Map<String, Tree> named; };
struct Odd;
struct Even { Vector<Odd> odd; };
struct Odd { Vector<Even> even; };
class Vouched { public: using InertType = Vouched; private: P p_; };
static_assert(kAlways<int, P, Plain, Bits, Empty, Array<std::string>, Weak<int>, NativeMemory, String, Vouched, Tree>);
static_assert(is_inert<Even>() && is_inert<Derived<Plain>>() && is_inert<Derived<Empty>>() && is_inert<Only<P>>());
static_assert(is_inert<AfterMany<P>>() && is_inert<Last<char[1024]>>() && is_inert<Last<P[16][16]>>());
static_assert(is_inert<Last<std::pair<P, int>>>() && is_inert<Last<std::array<P, 300>>>());
static_assert(is_inert<Last<Chan<int>>>() && is_inert<AtomicPtr<int>>() && is_inert<std::atomic<P>>());

// Destructors of their own.
struct Owner { P p; ~Owner(); };
struct EmptyOwner { ~EmptyOwner(); };
struct Throwing { P p; ~Throwing() noexcept(false); };
struct Assignable { P p; Assignable& operator=(Assignable&&) noexcept; ~Assignable(); };
struct Movable { Movable() = default; Movable(Movable&&) noexcept; Movable(const Movable&); ~Movable(); };
struct Virtual { virtual ~Virtual(); };
struct Heir : Vouched { ~Heir(); };
struct PtrHeir : P { ~PtrHeir(); };
struct VectorHeir : Vector<int> { ~VectorHeir(); };
union Either { P p; int n; ~Either(); };
struct Tagged { bool tag; union { P p; int n; }; ~Tagged(); };
static_assert(kNever<Owner, EmptyOwner, Throwing, Assignable, Movable, Virtual, Heir, PtrHeir, VectorHeir, Either, Tagged>);
static_assert(!is_inert<Derived<Owner>>() && !is_inert<Derived<EmptyOwner>>() && !is_inert<Derived<Movable>>());
static_assert(!is_inert<AfterMany<Movable>>() && !is_inert<Only<Movable>>());
struct Beyond { char bytes[5000]; P p; Movable last; };
static_assert(!is_inert<Beyond>());
struct Protected { Protected() = default; Protected(Protected&&) noexcept = default; protected: ~Protected(); };
static_assert(!is_inert<Derived<Protected>>());

// Fields that take anything, or nothing, or only in braces.
#define TRAP(Name, ...) struct Name { __VA_ARGS__; Name(Name&&) noexcept; ~Name(); }
TRAP(Forwarding, template <class U> Forwarding(U&&) noexcept);
TRAP(ByValue, template <class U> ByValue(U) noexcept);
TRAP(ByConstReference, template <class U> ByConstReference(const U&) noexcept);
TRAP(Variadic, template <class... U> Variadic(U&&...) noexcept);
TRAP(Ellipsis, Ellipsis(...) noexcept);
TRAP(Constrained, template <std::convertible_to<int> U> Constrained(U&&) noexcept);
TRAP(ConstrainedByValue, template <std::convertible_to<int> U> ConstrainedByValue(U) noexcept);
TRAP(Specialised, template <template <class...> class U, class... V> Specialised(U<V...>&&) noexcept);
TRAP(Explicit, template <class U> explicit Explicit(U&&) noexcept);
TRAP(Strict, Strict(int) noexcept; template <class U> Strict(U) = delete);
TRAP(StrictPair, StrictPair(int, int) noexcept; template <class U> StrictPair(U&&) = delete);
TRAP(Sealed, Sealed(int, int) noexcept; template <class... U> Sealed(U&&...) = delete);
TRAP(Listed, Listed(std::initializer_list<int>) noexcept);
#undef TRAP
static_assert(kNever<Forwarding, ByValue, ByConstReference, Variadic, Ellipsis, Constrained, ConstrainedByValue>);
static_assert(kNever<Specialised, Explicit, Strict, StrictPair, Sealed, Listed>);
static_assert(kNever<std::any, std::string, std::function<void()>, std::unique_ptr<int>, std::shared_ptr<int>>);
static_assert(kNever<std::vector<P>, std::optional<Movable>, std::variant<int, Movable>, std::tuple<Movable>>);

// References, which may hide the fields after them.
struct Incomplete;
struct Refers { P p; int& n; Movable last; };
inline int some_int;
struct RefersByDefault { P p; int& n = some_int; Movable last; };
struct RefersToIncomplete { P p; const Incomplete& other; Movable last; };
static_assert(!is_inert<Refers>() && !is_inert<RefersByDefault>() && !is_inert<RefersToIncomplete>());

// A type that contains itself is no better than its other fields.
struct NamedTree { Vector<NamedTree> kids; std::string name; };
struct Ping;
struct Pong { Vector<Ping> ping; };
struct Ping { Vector<Pong> pong; Movable last; };
static_assert(kNever<NamedTree, Ping, Pong>);
struct Hasher { std::string seed; std::size_t operator()(int) const; };
static_assert(!is_inert<Map<std::string, int>>() && !is_inert<Map<int, int, Hasher>>());
// NOLINTEND(modernize-*, performance-*, bugprone-*)
// clang-format on

constexpr std::ptrdiff_t kBytes = 1 << 20;

inline std::ptrdiff_t left_by_one_cycle(void (*make_garbage)()) {
  survivors();
  const std::size_t before = gc_stats().heap_bytes;
  run(make_garbage);
  collect();
  return static_cast<std::ptrdiff_t>(gc_stats().heap_bytes - before);
}

// The rounds give the shaken build its chances to stop run()'s goroutine on its way out.
TEST_CASE("inert objects are freed by the cycle that finds them dead") {
  for (int round = 0; round < 5; ++round) {
    CHECK(left_by_one_cycle([] { make<Only<Array<char>>>(make_array<char>(kBytes)); }) < kBytes / 2);
  }
}

TEST_CASE("what a destructor can reach outlasts that cycle", "[unshaken]") {
  CHECK(left_by_one_cycle([] { make<std::pair<Array<char>, Tracked>>(make_array<char>(kBytes), 0); }) > kBytes / 2);
}

}  // namespace weft::test::inert
