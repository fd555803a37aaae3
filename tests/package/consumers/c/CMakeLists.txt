cmake_minimum_required(VERSION 3.25)
project(c_consumer C)

if(NOT TARGET weft::weft)
  find_package(weft 0.1 REQUIRED)
endif()
add_executable(leak_c leak.c)
target_link_libraries(leak_c PRIVATE weft::weft)
