# The library that symbols_test looks into, once for each kind of code and debug information.
function(add_symbols_fixture name)
  add_library(symbols_${name} MODULE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fixture/library.cpp)
  target_compile_options(symbols_${name} PRIVATE ${ARGN})
  target_link_options(symbols_${name} PRIVATE ${ARGN})
  set_target_properties(symbols_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY symbols_test.programs EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(symbols_test symbols_${name})
endfunction()

add_symbols_fixture(O0 -O0 -g)
add_symbols_fixture(O2 -O2 -g)
add_symbols_fixture(lto -O2 -g -flto)
add_symbols_fixture(dwarf4 -O2 -gdwarf-4)
add_symbols_fixture(minimal -O2 -g1)
add_symbols_fixture(no_debug -O0 -g0)
add_symbols_fixture(stripped -O0 -g0)
target_link_options(symbols_stripped PRIVATE -s)
set_target_properties(symbols_O0 PROPERTIES EXPORT_COMPILE_COMMANDS ON) # The linter reads it once.
