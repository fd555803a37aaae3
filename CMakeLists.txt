cmake_minimum_required(VERSION 3.25)

file(STRINGS include/weft/version.h version REGEX "^#define WEFT_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
project(weft VERSION ${version} DESCRIPTION "Go's runtime as a C++20 library" LANGUAGES CXX ASM)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "weft runs on Linux only, not on ${CMAKE_SYSTEM_NAME}.")
endif()

option(WEFT_WERROR "Treat warnings in weft's own code as errors" OFF)
option(WEFT_INSTALL "Generate weft's install rules" ${PROJECT_IS_TOP_LEVEL})
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# These options reach this folder and those below it, never a project that embeds weft.
add_compile_options(-Wall -Wextra $<$<BOOL:${WEFT_WERROR}>:-Werror> "$<$<CONFIG:>:-O2;-g>")

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Library.cmake)
include(cmake/Unity.cmake)

weft_add_library(weft)
weft_unify_if_asked(weft)
add_library(weft::weft ALIAS weft)

if(WEFT_INSTALL)
  include(cmake/Install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  file(GLOB examples CONFIGURE_DEPENDS examples/*.cpp)
  foreach(source IN LISTS examples)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE weft::weft)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY examples)
  endforeach()

  enable_language(C)
  add_subdirectory(examples/twine)

  option(BUILD_TESTING "Build the tests and benchmarks" ON)
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
  endif()
endif()

weft_describe_missing(missing)
if(missing)
  message(FATAL_ERROR "${missing}")
endif()
