# The tests build these in projects of their own. This target only tells the linter how to read them.
file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/consumers/*/*.c ${CMAKE_CURRENT_LIST_DIR}/consumers/*/*.cpp)
add_library(consumers_for_linter OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(consumers_for_linter PRIVATE weft)
set_tests_properties(package PROPERTIES TIMEOUT 900 COST 1000) # After a change it compiles the whole library again.
