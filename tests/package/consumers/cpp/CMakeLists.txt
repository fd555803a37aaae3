cmake_minimum_required(VERSION 3.25)
project(cpp_consumer CXX)

if(NOT TARGET weft::weft)
  find_package(weft 0.1 REQUIRED)
endif()
add_library(leak OBJECT leak.cpp)
target_link_libraries(leak PUBLIC weft::weft)

add_executable(leak_cpp)
target_link_libraries(leak_cpp PRIVATE leak)

find_package(mimalloc REQUIRED)
add_executable(leak_on_mimalloc)
target_link_libraries(leak_on_mimalloc PRIVATE leak weft::weft mimalloc)
