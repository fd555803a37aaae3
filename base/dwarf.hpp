// Finds the source frames at an address in one file's debug information.
//
// libdw's own lookups are not enough: they need .debug_aranges, which Clang omits, and they miss both the lambdas that
// GCC nests in their functions and code inlined across files by link-time optimisation. Compilation units are read only
// when an address falls in them.
#pragma once

#include <elfutils/libdw.h>

#include <string>
#include <unordered_map>
#include <vector>

#include "base/address_index.hpp"
#include "base/symbols.hpp"

namespace weft::base {

class DebugInfo {
 public:
  explicit DebugInfo(Dwarf* dwarf);

  // Innermost first, and never empty; what is unknown stays blank. Origins are left to the caller.
  std::vector<SourceFrame> frames_at(Dwarf_Addr address);

 private:
  // Most functions stand at namespace scope, so the rest of a unit is searched only when that fails.
  enum class Search { kNone, kNamespaces, kEverywhere };
  struct Functions {
    AddressIndex<Dwarf_Die> index;
    Search searched = Search::kNone;
  };

  static void add_functions(AddressIndex<Dwarf_Die>& index, Dwarf_Die scope, Search search);
  const Dwarf_Die* function_at(Dwarf_Die unit, Dwarf_Addr address);
  const std::string& qualified_name(Dwarf_Die entry);
  std::string name_from_scopes(Dwarf_Die entry);

  AddressIndex<Dwarf_Die> units_;
  std::unordered_map<const void*, Functions> functions_;  // By unit.
  std::unordered_map<const void*, std::string> names_;    // By entry.
};

}  // namespace weft::base
