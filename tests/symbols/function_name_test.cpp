#include "base/function_name.hpp"

#include <random>

#include "tests/support/catch.hpp"

namespace weft::base {

TEST_CASE("function names lose all but their scopes") {
  const auto [full, expected] = GENERATE(table<std::string, std::string>({
      {"main", "main"},
      {"app::serve(int, char const*)", "app::serve"},
      {"app::(anonymous namespace)::Till::ring() const &&", "app::Till::ring"},
      {"app::name[abi:cxx11]() [clone .cold]", "app::name"},
      {"app::Till<int>::~Till()", "app::Till::~Till"},
      {"std::vector<int, std::allocator<int> > const& app::pick<((3)>(2)), void (*)(int)>(int)", "app::pick"},
      {"decltype (({parm#1}->size)()) app::size<A>(A*)", "app::size"},
      {"void weft::go<app::serve(int)::{lambda()#1}>(app::serve(int)::{lambda()#1})", "weft::go"},
      {"go<app::serve(int)::<lambda()> >", "go"},
      {"app::serve(int)::{lambda(std::pair<int, int>)#2}::operator()(std::pair<int, int>) const",
       "app::serve::{lambda}"},
      {"auto app::A::f() const::$_1::operator()<int>(int) const", "app::A::f::{lambda}"},
      {"main::{lambda()#1}::operator()() const::{lambda()#1}::operator()() const", "main::{lambda}::{lambda}"},
      {"app::Less::operator()(int) const", "app::Less::operator()"},
      {"bool app::operator< <int>(A<int>, A<int>)", "app::operator<"},
      {"weft::Ptr<A>::operator->() const", "weft::Ptr::operator->"},
      {"weft::Ptr<A>::operator bool() const", "weft::Ptr::operator bool"},
      {"operator*=<int>", "operator*="},
      {"app::operator<<(A&, int)", "app::operator<<"},
      {"operator new[](unsigned long)", "operator new[]"},
      {"void app::call<&(A::operator>(A))>()", "app::call"},
      {"app::cooperator<int>::operators()", "app::cooperator::operators"},
      {"non-virtual thunk to app::B::f()", "app::B::f"},
      {"café::größe()", "café::größe"},
  }));
  CHECK(short_function_name(full) == expected);
}

TEST_CASE("only C++ symbols are demangled") {
  CHECK(demangle("_ZN3app5serveEi") == "app::serve(int)");
  CHECK(demangle("f") == "f");
  CHECK(demangle("_Z!") == "_Z!");
}

TEST_CASE("a malformed name still gives a name") {
  const std::vector<std::string> pieces{"a", "::", "<", ">", "(", ")", "{", "}", "[", " ", "operator", "{lambda", "$_"};
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string name;
    for (auto count = 1 + random() % 8; count > 0; --count) name += pieces[random() % pieces.size()];
    REQUIRE_FALSE(short_function_name(name).empty());
  }
}

}  // namespace weft::base
