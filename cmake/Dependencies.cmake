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
  set_property(GLOBAL APPEND PROPERTY WEFT_PACKAGES ${package})
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    weft_missing(${name} ${package})
  endif()
endmacro()

# For any other: defines the target weft::<name> from a HEADER and the first of the LIBRARY names that exists.
function(weft_require_files name package)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" HEADER LIBRARY)
  set_property(GLOBAL APPEND PROPERTY WEFT_PACKAGES ${package})
  if(TARGET weft::${name})
    return()
  endif()
  find_path(WEFT_${name}_INCLUDE_DIR ${arg_HEADER})
  if(arg_LIBRARY)
    find_library(WEFT_${name}_LIBRARY NAMES ${arg_LIBRARY} NAMES_PER_DIR) # From the same prefix as the header.
  endif()
  if(NOT WEFT_${name}_INCLUDE_DIR OR (arg_LIBRARY AND NOT WEFT_${name}_LIBRARY))
    weft_missing(${name} ${package})
    return()
  endif()
  if(arg_LIBRARY)
    add_library(weft::${name} UNKNOWN IMPORTED)
    set_target_properties(weft::${name} PROPERTIES IMPORTED_LOCATION ${WEFT_${name}_LIBRARY})
  else()
    add_library(weft::${name} INTERFACE IMPORTED)
  endif()
  target_include_directories(weft::${name} INTERFACE ${WEFT_${name}_INCLUDE_DIR})
endfunction()

weft_require_package(Threads libc6-dev)
weft_require_package(fmt libfmt-dev)
weft_require_package(mimalloc libmimalloc-dev)
weft_require_package(ZLIB zlib1g-dev)
# The archive comes first, so that a goroutine switch is a direct call.
weft_require_files(boost_context libboost-context-dev
  HEADER boost/context/detail/fcontext.hpp LIBRARY libboost_context.a boost_context)
weft_require_files(dw libdw-dev HEADER elfutils/libdwfl.h LIBRARY dw)
get_property(WEFT_LINKED_PACKAGES GLOBAL PROPERTY WEFT_PACKAGES)

# CMake links a shared library once, at its last mention. Under a second name, weft's mention does not displace that of
# a host which links mimalloc as its malloc.
if(mimalloc_FOUND AND NOT TARGET weft::mimalloc)
  add_library(weft::mimalloc SHARED IMPORTED)
  get_target_property(WEFT_mimalloc_LIBRARY mimalloc LOCATION)
  set_target_properties(weft::mimalloc PROPERTIES
    IMPORTED_LOCATION ${WEFT_mimalloc_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES $<TARGET_PROPERTY:mimalloc,INTERFACE_INCLUDE_DIRECTORIES>)
endif()

# Debian's mimalloc defines malloc and operator new, and the first library to define a name wins, so the C++ and C
# libraries go before it. (g++ would move a plain -lc to the end.) Naming them also lets a C compiler do the link.
set(WEFT_CXX_LIBRARY ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER WEFT_CXX_LIBRARY INCLUDE REGEX "c\\+\\+$")
set(WEFT_LINKED_DEPENDENCIES
  weft::boost_context weft::dw fmt::fmt ZLIB::ZLIB ${CMAKE_DL_LIBS} ${WEFT_CXX_LIBRARY} m -l:libc.so.6 weft::mimalloc)
