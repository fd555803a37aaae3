# Suites that use the listeners, and fail on purpose.
weft_require_package(GTest libgtest-dev)

function(add_failing_suite name library)
  add_variant_executable(${name} O0 ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/suites/${name}.cpp)
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY testing_test.programs EXPORT_COMPILE_COMMANDS ON)
  add_dependencies(testing_test ${name})
endfunction()

add_failing_suite(catch_suite test_support)
add_failing_suite(gtest_suite GTest::gtest)
