# Fetches weft from WEFT_URL, once for both consumers. Each of them alone looks for an installed weft.
cmake_minimum_required(VERSION 3.25)
project(consumers NONE)
include(CTest)

include(FetchContent)
FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG main)
FetchContent_MakeAvailable(weft)

add_subdirectory(c)
add_subdirectory(cpp)
