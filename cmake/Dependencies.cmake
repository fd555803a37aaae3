# Finds what the library links to. The installed package reads this file too: users of a static weft link the same.

function(weft_missing what package)
  message(FATAL_ERROR "weft needs ${what}, which was not found. On Debian or Ubuntu: sudo apt install ${package}")
endfunction()

# For a dependency that CMake can find by name. Further arguments go to find_package.
macro(weft_require_package name package)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    weft_missing(${name} ${package})
  endif()
endmacro()

# For any other: defines the target weft::<name> from a HEADER and the first of the LIBRARY names that exists.
function(weft_require_files name package)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" HEADER LIBRARY)
  if(TARGET weft::${name})
    return()
  endif()
  add_library(weft::${name} INTERFACE IMPORTED)

  find_path(WEFT_${name}_INCLUDE_DIR ${arg_HEADER})
  if(NOT WEFT_${name}_INCLUDE_DIR)
    weft_missing(<${arg_HEADER}> ${package})
  endif()
  target_include_directories(weft::${name} INTERFACE ${WEFT_${name}_INCLUDE_DIR})

  if(arg_LIBRARY)
    find_library(WEFT_${name}_LIBRARY NAMES ${arg_LIBRARY})
    if(NOT WEFT_${name}_LIBRARY)
      weft_missing("the library ${name}" ${package})
    endif()
    target_link_libraries(weft::${name} INTERFACE ${WEFT_${name}_LIBRARY})
  endif()
endfunction()

weft_require_package(Threads libc6-dev)
weft_require_package(fmt libfmt-dev)
weft_require_package(mimalloc libmimalloc-dev)
weft_require_package(ZLIB zlib1g-dev)
# The archive comes first, so that a goroutine switch is a direct call.
weft_require_files(boost_context libboost-context-dev
  HEADER boost/context/detail/fcontext.hpp LIBRARY libboost_context.a boost_context)

set(WEFT_LINKED_DEPENDENCIES weft::boost_context mimalloc fmt::fmt ZLIB::ZLIB ${CMAKE_DL_LIBS})
