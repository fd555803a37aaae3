# The corpus, as GCC and Clang compile it at -O0 and -O2. Each build is one translation unit, linked to the one library.
file(GLOB corpus_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/patterns/*.cpp)
list(TRANSFORM corpus_sources REPLACE ".+" "#include \"\\0\"\n" OUTPUT_VARIABLE corpus_includes)
list(JOIN corpus_includes "" corpus_includes)
file(CONFIGURE OUTPUT corpus.cpp CONTENT "${corpus_includes}")

add_library(corpus_for_linter OBJECT EXCLUDE_FROM_ALL ${corpus_sources})
target_link_libraries(corpus_for_linter PRIVATE weft weft_internals)
weft_unify_if_asked(corpus_for_linter)

function(add_corpus name package)
  find_program(WEFT_${name}_COMPILER NAMES ${ARGN})
  if(NOT WEFT_${name}_COMPILER)
    weft_missing(${package} ${package})
    return()
  endif()
  foreach(level O0 O2)
    set(build ${name}_${level})
    set(object ${CMAKE_CURRENT_BINARY_DIR}/corpus_${build}.o)
    add_custom_command(OUTPUT ${object}
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${WEFT_${name}_COMPILER} -std=c++20 -${level} -g1 -fPIE -Wall -Wextra
              $<$<BOOL:${WEFT_WERROR}>:-Werror> $<TARGET_PROPERTY:weft,INTERFACE_COMPILE_OPTIONS>
              -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
              -MD -MF ${object}.d -c ${CMAKE_CURRENT_BINARY_DIR}/corpus.cpp -o ${object}
      DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/corpus.cpp
      DEPFILE ${object}.d
      COMMENT "Building the corpus with ${name} -${level}"
      COMMAND_EXPAND_LISTS VERBATIM)
    add_executable(corpus_${build} ${object})
    target_link_libraries(corpus_${build} PRIVATE weft)
    if(NOT build STREQUAL "clang_O2") # Reading it is most of each pattern's time, and other folders cover GCC's.
      target_link_options(corpus_${build} PRIVATE LINKER:--strip-debug)
    endif()
    set_target_properties(corpus_${build} PROPERTIES
      LINKER_LANGUAGE CXX OUTPUT_NAME ${build} RUNTIME_OUTPUT_DIRECTORY corpus_test.programs)
    add_dependencies(corpus_test corpus_${build})
  endforeach()
endfunction()

if(sanitizer)
  add_variant_executable(corpus_sanitized default ${CMAKE_CURRENT_BINARY_DIR}/corpus.cpp)
  set_target_properties(corpus_sanitized PROPERTIES OUTPUT_NAME sanitized RUNTIME_OUTPUT_DIRECTORY corpus_test.programs)
  add_dependencies(corpus_test corpus_sanitized)
elseif(NOT CMAKE_CROSSCOMPILING) # These compilers are the host's.
  add_corpus(gcc g++ g++ g++-12)
  add_corpus(clang clang clang++ clang++-14)
endif()
add_dependencies(corpus_test streaming)
