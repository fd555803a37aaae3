#include "base/dwarf.hpp"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "base/function_name.hpp"

namespace weft::base {
namespace {

// Visits children until `visit` returns false.
template <class Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  while (visit(child) && dwarf_siblingof(&child, &child) == 0) {
  }
}

const char* text_of(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text != nullptr ? text : "";
}

std::optional<Dwarf_Word> number_of(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&entry, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

const char* linkage_name_of(Dwarf_Die entry) {
  const char* name = text_of(entry, DW_AT_linkage_name);
  return *name != '\0' ? name : text_of(entry, DW_AT_MIPS_linkage_name);
}

bool is_class(int tag) { return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type; }

// The entry that stands in the function's own scope, which an inlined copy or an out-of-class definition refers to.
Dwarf_Die declaration_of(Dwarf_Die entry) {
  constexpr int kMaxHops = 16;  // A damaged file may hold a loop.
  Dwarf_Attribute attribute;
  for (int hop = 0; hop < kMaxHops; ++hop) {
    if (dwarf_formref_die(dwarf_attr(&entry, DW_AT_abstract_origin, &attribute), &entry) == nullptr &&
        dwarf_formref_die(dwarf_attr(&entry, DW_AT_specification, &attribute), &entry) == nullptr) {
      break;
    }
  }
  return entry;
}

// The nearest namespace, class or function around `entry`. Entries have no link to their parent, but they are laid out
// in order, so at each level the way leads through the last child that starts at or before the entry.
std::optional<Dwarf_Die> scope_of(Dwarf_Die entry) {
  std::optional<Dwarf_Die> scope;
  Dwarf_Die level;
  if (dwarf_diecu(&entry, &level, nullptr, nullptr) == nullptr) return scope;
  for (;;) {
    const void* parent = level.addr;
    for_each_child(level, [&](Dwarf_Die child) {
      if (child.addr <= entry.addr) level = child;
      return child.addr < entry.addr;
    });
    if (level.addr == entry.addr || level.addr == parent) return scope;
    if (dwarf_tag(&level) != DW_TAG_lexical_block) scope = level;
  }
}

// Appends the inlined calls in `scope` that hold `address`, outermost first.
void add_inlined_calls(std::vector<Dwarf_Die>& calls, Dwarf_Die scope, Dwarf_Addr address) {
  const std::size_t before = calls.size();
  for_each_child(scope, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) == 1) {
      calls.push_back(child);
      add_inlined_calls(calls, child, address);
    } else if (tag == DW_TAG_lexical_block) {  // Whatever its addresses: GCC leaves them out of some blocks.
      add_inlined_calls(calls, child, address);
    }
    return calls.size() == before;
  });
}

std::string source_path(Dwarf_Die unit, const char* name) {
  if (name == nullptr) return "";
  const std::filesystem::path path = std::filesystem::path(text_of(unit, DW_AT_comp_dir)) / name;
  if (path.is_absolute() && path.native().find("/../") != std::string::npos) {  // It may go through a symbolic link.
    std::error_code error;
    if (auto real = std::filesystem::weakly_canonical(path, error); !error) return real;
  }
  return path.lexically_normal();
}

void place_at_address(Frame& frame, Dwarf_Die unit, Dwarf_Addr address) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  if (row == nullptr) return;
  frame.file = source_path(unit, dwarf_linesrc(row, nullptr, nullptr));
  dwarf_lineno(row, &frame.line);
}

void place_at_call(Frame& frame, Dwarf_Die unit, Dwarf_Die call) {
  Dwarf_Files* files = nullptr;
  const std::optional<Dwarf_Word> file = number_of(call, DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return;
  frame.file = source_path(unit, dwarf_filesrc(files, *file, nullptr, nullptr));
  frame.line = static_cast<int>(number_of(call, DW_AT_call_line).value_or(0));
}

int start_line_of(Dwarf_Die function) {
  std::optional<Dwarf_Word> line = number_of(function, DW_AT_decl_line);
  if (!line) {  // GCC gives a lambda's line only to its class.
    if (const auto scope = scope_of(declaration_of(function))) line = number_of(*scope, DW_AT_decl_line);
  }
  return static_cast<int>(line.value_or(0));
}

// Several units may describe one inline function. The index keeps the first, as the linker did.
void add_ranges(AddressIndex<Dwarf_Die>& index, Dwarf_Die entry) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0;) {
    if (start != 0) index.add(start, end, entry);  // Code that the linker dropped is at 0.
  }
}

}  // namespace

DebugInfo::DebugInfo(Dwarf* dwarf) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die entry;
  while (dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &entry, nullptr) == 0) add_ranges(units_, entry);
  units_.sort();
}

std::vector<SourceFrame> DebugInfo::frames_at(Dwarf_Addr address) {
  std::vector<SourceFrame> frames(1);
  const Dwarf_Die* unit = units_.find(address);
  if (unit == nullptr) return frames;
  place_at_address(frames[0], *unit, address);
  const Dwarf_Die* function = function_at(*unit, address);
  if (function == nullptr) return frames;

  std::vector<Dwarf_Die> calls{*function};
  add_inlined_calls(calls, *function, address);
  std::ranges::reverse(calls);
  frames.resize(calls.size());
  for (std::size_t i = 0; i < calls.size(); ++i) {
    frames[i].function = qualified_name(calls[i]);
    frames[i].linkage_name = linkage_name_of(calls[i]);
    frames[i].start_line = start_line_of(calls[i]);
    if (i > 0) place_at_call(frames[i], *unit, calls[i - 1]);
  }
  return frames;
}

void DebugInfo::add_functions(AddressIndex<Dwarf_Die>& index, Dwarf_Die scope, Search search) {
  for_each_child(scope, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) add_ranges(index, child);
    const bool may_nest = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || is_class(tag);
    if (tag == DW_TAG_namespace || (may_nest && search == Search::kEverywhere)) add_functions(index, child, search);
    return true;
  });
}

const Dwarf_Die* DebugInfo::function_at(Dwarf_Die unit, Dwarf_Addr address) {
  Functions& functions = functions_[unit.addr];
  while (functions.index.find(address) == nullptr && functions.searched != Search::kEverywhere) {
    functions.searched = functions.searched == Search::kNone ? Search::kNamespaces : Search::kEverywhere;
    Dwarf_Die split{};  // With -gsplit-dwarf, the unit's entries are in another file.
    dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
    add_functions(functions.index, split.addr != nullptr ? split : unit, functions.searched);
    functions.index.sort();
  }
  return functions.index.find(address);
}

const std::string& DebugInfo::qualified_name(Dwarf_Die entry) {
  const auto [known, added] = names_.try_emplace(declaration_of(entry).addr);
  std::string& name = known->second;  // Unlike the iterator, this outlives the insertions below.
  if (added) {
    const char* linkage_name = is_class(dwarf_tag(&entry)) ? "" : linkage_name_of(entry);
    const std::string demangled = demangle(linkage_name);
    name = demangled != linkage_name ? short_function_name(demangled) : name_from_scopes(entry);
  }
  return name;
}

// GCC gives no linkage name to what other files cannot see, such as a lambda and each template instantiated with one.
std::string DebugInfo::name_from_scopes(Dwarf_Die entry) {
  std::string own = short_function_name(text_of(entry, DW_AT_name));
  if (is_class(dwarf_tag(&entry)) && (own.empty() || own.starts_with("._anon"))) own = kLambda;
  const std::optional<Dwarf_Die> scope = scope_of(declaration_of(entry));
  std::string outer = scope ? qualified_name(*scope) : "";
  if (own == "operator()" && outer.empty()) return std::string(kLambda);  // -g1 records no classes.
  if (own.empty() || (own == "operator()" && outer.ends_with(kLambda))) return outer;
  return outer.empty() ? own : outer + "::" + own;
}

}  // namespace weft::base
