# Most of a source's compile time goes to the headers that it shares with its neighbours, so reading each folder as one
# translation unit is several times faster from cold. File-local names must therefore differ within a folder.

option(WEFT_UNITY "Compile each folder as one translation unit: faster from cold, slower after an edit" OFF)

# Compiles the target's C++ sources as one unit for each folder.
function(weft_unify target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} folder)
    # Clang's static analyser follows paths in an included source only if the including file has this word in its name.
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP UnifiedSource_${folder})
  endforeach()
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON
    UNITY_BUILD_MODE GROUP
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  # GCC takes an included source for a header, where a member of file-local type would be a mistake.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endfunction()

function(weft_unify_if_asked)
  if(WEFT_UNITY)
    foreach(target IN LISTS ARGN)
      weft_unify(${target})
    endforeach()
  endif()
endfunction()
