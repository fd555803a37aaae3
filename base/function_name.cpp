#include "base/function_name.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace weft::base {
namespace {

constexpr std::string_view kOperator = "operator";

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take(std::string_view& text, std::size_t count) {
  const std::string_view taken = text.substr(0, count);
  text.remove_prefix(taken.size());
  return taken;
}

// A name, or else one character.
std::string_view take_word(std::string_view& text) {
  return take(text, std::max<std::size_t>(1, text.find_first_of(" :,*&<>()[]{}-+=!/%^|~\"")));
}

// What follows the word "operator", whose brackets and spaces are part of the name.
std::string_view take_operator_symbol(std::string_view& text) {
  if (text.starts_with("()") || text.starts_with("[]")) return take(text, 2);
  if (text.starts_with(' ') || text.starts_with('"')) return take(text, text.find_first_of("<("));
  // GCC's debug information puts template arguments right after the symbol, unless that starts with '<'.
  return take(text, text.find_first_not_of(text.starts_with('<') ? "<=>" : "+-*/%^&|~!=>,"));
}

// Skips a bracketed group. Angle brackets count only outside other brackets, where they cannot be comparisons.
void skip_group(std::string_view& text) {
  int angles = 0;
  int others = 0;
  do {
    const std::string_view word = take_word(text);
    if (word == kOperator) take_operator_symbol(text);
    if (word == "(" || word == "[" || word == "{") ++others;
    if (word == ")" || word == "]" || word == "}") --others;
    if (others == 0 && word == "<") ++angles;
    if (others == 0 && word == ">") --angles;
  } while (!text.empty() && (angles > 0 || others > 0));
}

void skip_qualifiers(std::string_view& text) {
  while (consume(text, " const") || consume(text, " volatile") || consume(text, " &&") || consume(text, " &")) {
  }
}

}  // namespace

std::string demangle(const char* symbol) {
  if (!std::string_view(symbol).starts_with("_Z")) return symbol;  // The demangler would take "f" for the type float.
  const std::unique_ptr<char, decltype(&std::free)> text(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr),
                                                         &std::free);
  return text ? text.get() : symbol;
}

std::string short_function_name(std::string_view name) {
  std::string result;
  std::string_view rest = name;
  while (!rest.empty()) {
    if (consume(rest, "(anonymous namespace)::")) continue;
    if (rest.starts_with(" [clone ")) break;
    if (rest.starts_with("{lambda") || rest.starts_with("<lambda")) {
      skip_group(rest);
      result += kLambda;
    } else if (rest.starts_with("$_")) {  // Clang's name for a lambda that other files cannot see.
      take_word(rest);
      result += kLambda;
    } else if (rest.starts_with('{')) {
      result += take(rest, rest.find('}'));
    } else if (rest.starts_with('(')) {
      skip_group(rest);
      skip_qualifiers(rest);
    } else if (rest.starts_with('<') || rest.starts_with('[')) {
      skip_group(rest);
    } else if (consume(rest, " ")) {
      result.clear();  // That was the return type.
    } else if (result.ends_with(kLambda) && consume(rest, "::operator()")) {
      continue;
    } else {
      const std::string_view word = take_word(rest);
      result += word;
      if (word != kOperator) continue;
      result += take_operator_symbol(rest);
      consume(rest, " ");  // As in "operator< <int>".
    }
  }
  return result.empty() ? std::string(name) : result;
}

}  // namespace weft::base
