# Each tests/<folder>/ that holds *_test.cpp files is one Catch2 executable, <folder>_test. It may also hold:
#
#   programs/*.cpp  standalone programs, which its tests start with run_program() of support/process.hpp
#   targets.cmake   anything else that its tests need built
#   variants.txt    further builds of the folder, tests and programs alike, as <folder>_<variant>_test. Any of: O0, O2,
#                   lto (-O2 with link-time optimisation across the library's sources too), and shaken (see shake/)

weft_require_package(Catch2 catch2)

set(WEFT_TEST_FLAGS -O1 -g1 CACHE STRING "The tests' compiler flags") # The cheapest to compile that still inlines.
set(flags_default ${WEFT_TEST_FLAGS})
set(flags_O0 -O0 -g1)
set(flags_O2 -O2 -g1)
set(flags_lto -O2 -g1)
set(flags_shaken ${WEFT_TEST_FLAGS})

string(REGEX MATCH "-fsanitize=(address|thread)" sanitizer "${CMAKE_CXX_FLAGS}") # as `./dev sanitize` builds
set(sanitizer ${CMAKE_MATCH_1})
option(WEFT_TEST_VALGRIND "Run the tests, and the programs of this build that they start, under Valgrind" OFF)
if(WEFT_TEST_VALGRIND)
  set(launcher valgrind --quiet --error-exitcode=9 --fair-sched=yes --trace-children=yes
    "--trace-children-skip=/usr/*,/bin/*,*/go,*/pprof")
endif()
# Crashes are left to weft, so that its reports are tested too.
set(tool_options handle_segv=0:handle_sigbus=0:handle_sigfpe=0:allocator_may_return_null=1)
set(tool_settings UBSAN_OPTIONS=print_stacktrace=1 ASAN_OPTIONS=${tool_options}:detect_stack_use_after_return=1
  TSAN_OPTIONS=${tool_options}:atexit_sleep_ms=0)

add_library(test_process STATIC support/files.cpp support/process.cpp) # The benchmarks' runner uses these too.
target_compile_options(test_process PRIVATE ${flags_O0})
target_include_directories(test_process PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(test_process PRIVATE Threads::Threads)
list(TRANSFORM CMAKE_CROSSCOMPILING_EMULATOR REPLACE ".+" "\"\\0\"" OUTPUT_VARIABLE emulator)
target_compile_definitions(test_process PRIVATE "EMULATOR=$<JOIN:${emulator},$<COMMA>>")

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support_sources EXCLUDE REGEX "(_test|/files|/process)\\.cpp$")
add_library(test_support STATIC ${support_sources})
target_compile_options(test_support PRIVATE ${flags_O0})
target_compile_definitions(test_support PUBLIC WEFT_CATCH_VERSION=${Catch2_VERSION_MAJOR})
target_link_libraries(test_support PUBLIC test_process weft_internals Catch2::Catch2)
set_property(SOURCE support/project.cpp PROPERTY COMPILE_DEFINITIONS
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}"
  CMAKE="${CMAKE_COMMAND}" COMPILER="${CMAKE_CXX_COMPILER}" PREFIX_PATH="$<JOIN:${CMAKE_PREFIX_PATH},:>")

weft_add_library(weft_lto STATIC EXCLUDE_FROM_ALL)
weft_unify(weft_lto)
target_compile_options(weft_lto PRIVATE ${flags_lto})
set_target_properties(weft_lto PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON EXPORT_COMPILE_COMMANDS OFF)

include(shake/library.cmake)

function(add_variant_executable target variant)
  if(variant STREQUAL "shaken")
    add_shaken_executable(${target})
    return()
  endif()
  add_executable(${target} ${ARGN})
  target_compile_options(${target} PRIVATE ${flags_${variant}})
  target_link_libraries(${target} PRIVATE weft_internals $<IF:$<STREQUAL:${variant},lto>,weft_lto,weft>)
  if(sanitizer STREQUAL "thread") # Some programs replace operator new, as Clang's runtime does. Their tests are left out.
    target_link_options(${target} PRIVATE LINKER:--allow-multiple-definition)
  endif()
  if(variant STREQUAL "lto")
    set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
  endif()
  if(NOT variant STREQUAL "default")
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # The linter reads each file once.
  endif()
endfunction()

function(add_test_folder folder name variant)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  add_variant_executable(${name}_test ${variant} ${sources})
  target_link_libraries(${name}_test PRIVATE test_support)
  weft_unify_if_asked(${name}_test)
  if(variant STREQUAL "default")
    target_precompile_headers(${name}_test REUSE_FROM test_pch)
  endif()
  if(variant STREQUAL "shaken" AND NOT launcher AND NOT CMAKE_CROSSCOMPILING)
    set(launcher timeout --foreground --signal=QUIT 280) # A hang may never recur, so it shows its stacks.
  endif()
  # Some tests count the whole process's leaks, and come first for that. Newer Catch2 would shuffle them.
  add_test(NAME ${name} COMMAND ${launcher} $<TARGET_FILE:${name}_test> --order decl
    $<$<STREQUAL:${variant},shaken>:~[unshaken]> COMMAND_EXPAND_LISTS)
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
  if(sanitizer OR WEFT_TEST_VALGRIND)
    set_tests_properties(${name} PROPERTIES TIMEOUT 1200 ENVIRONMENT "${tool_settings}")
  endif()

  file(GLOB programs CONFIGURE_DEPENDS ${folder}/programs/*.cpp)
  foreach(source IN LISTS programs)
    cmake_path(GET source STEM program)
    add_variant_executable(${name}_${program} ${variant} ${source})
    set_target_properties(${name}_${program} PROPERTIES
      OUTPUT_NAME ${program} RUNTIME_OUTPUT_DIRECTORY ${name}_test.programs)
    add_dependencies(${name}_test ${name}_${program})
  endforeach()
endfunction()

# Owns the precompiled header. It has the tests' flags but does not wait for the library.
file(CONFIGURE OUTPUT pch.cpp CONTENT "")
add_library(test_pch OBJECT ${CMAKE_CURRENT_BINARY_DIR}/pch.cpp)
target_compile_options(test_pch PRIVATE ${flags_default} $<TARGET_PROPERTY:weft,INTERFACE_COMPILE_OPTIONS>)
target_link_libraries(test_pch PRIVATE test_support Threads::Threads)
target_precompile_headers(test_pch PRIVATE
  support/catch.hpp <algorithm> <atomic> <chrono> <functional> <map> <memory> <mutex> <optional> <random> <span>
  <sstream> <thread> <unordered_map> <vector>)

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM folders REPLACE "/.*" "")
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  add_test_folder(${folder} ${folder} default)
  include(${folder}/targets.cmake OPTIONAL)

  file(GLOB variants_file CONFIGURE_DEPENDS ${folder}/variants.txt)
  if(variants_file AND NOT sanitizer)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${variants_file})
    file(READ ${variants_file} variants)
    string(REGEX MATCHALL "[^ \t\r\n]+" variants "${variants}")
    foreach(variant IN LISTS variants)
      if(NOT DEFINED flags_${variant})
        message(FATAL_ERROR "${variants_file} names '${variant}'; the variants are O0, O2, lto and shaken.")
      endif()
      add_test_folder(${folder} ${folder}_${variant} ${variant})
    endforeach()
  endif()
endforeach()
