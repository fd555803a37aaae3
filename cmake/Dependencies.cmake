# Finds what the library links to. The installed package reads this file too: users of a static weft link the same.

function(weft_missing name package)
  set_property(GLOBAL APPEND PROPERTY WEFT_MISSING_NAMES ${name})
  set_property(GLOBAL APPEND PROPERTY WEFT_MISSING_PACKAGES ${package})
endfunction()

# Sets `result` to one message for all that was found missing since the last call, or to "".
function(weft_describe_missing result)
  get_property(names GLOBAL PROPERTY WEFT_MISSING_NAMES)
  get_property(packages GLOBAL PROPERTY WEFT_MISSING_PACKAGES)
  set_property(GLOBAL PROPERTY WEFT_MISSING_NAMES "")
  set_property(GLOBAL PROPERTY WEFT_MISSING_PACKAGES "")
  set(${result} "" PARENT_SCOPE)
  if(names)
    list(JOIN names ", " names)
    list(JOIN packages " " packages)
    set(${result} "weft cannot find: ${names}. On Debian or Ubuntu:\n  sudo apt install ${packages}\n" PARENT_SCOPE)
  endif()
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
  find_path(WEFT_${name}_INCLUDE_DIR ${arg_HEADER})
  if(arg_LIBRARY)
    find_library(WEFT_${name}_LIBRARY NAMES ${arg_LIBRARY})
  endif()
  if(NOT WEFT_${name}_INCLUDE_DIR OR (arg_LIBRARY AND NOT WEFT_${name}_LIBRARY))
    weft_missing(${name} ${package})
    return()
  endif()
  add_library(weft::${name} INTERFACE IMPORTED)
  target_include_directories(weft::${name} INTERFACE ${WEFT_${name}_INCLUDE_DIR})
  target_link_libraries(weft::${name} INTERFACE ${WEFT_${name}_LIBRARY})
endfunction()

weft_require_package(Threads libc6-dev)
weft_require_package(fmt libfmt-dev)
weft_require_package(mimalloc libmimalloc-dev)
weft_require_package(ZLIB zlib1g-dev)
# The archive comes first, so that a goroutine switch is a direct call.
weft_require_files(boost_context libboost-context-dev
  HEADER boost/context/detail/fcontext.hpp LIBRARY libboost_context.a boost_context)
weft_require_files(dw libdw-dev HEADER elfutils/libdwfl.h LIBRARY dw)

set(WEFT_LINKED_DEPENDENCIES weft::boost_context weft::dw mimalloc fmt::fmt ZLIB::ZLIB ${CMAKE_DL_LIBS})
