cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

find_package(weft 0.1 REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE weft::weft)
