#   weft/     the workloads on weft: weft_bench NAME [SIZE]
#   peers/    the same work on Go, which ./dev bench builds, on Boehm GC and on Boost.Fiber
#   harness/  what the C++ workloads share
#   compare/  runs them all in turn and sets their figures beside the targets

weft_require_package(CLI11 libcli11-dev)

add_library(bench_harness STATIC harness/harness.cpp)
target_include_directories(bench_harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bench_harness PRIVATE fmt::fmt)

file(GLOB sources CONFIGURE_DEPENDS weft/*.cpp)
add_executable(weft_bench ${sources})
target_link_libraries(weft_bench PRIVATE weft::weft bench_harness)

file(GLOB sources CONFIGURE_DEPENDS compare/*.cpp)
add_executable(compare ${sources})
target_compile_options(compare PRIVATE -O0 -g1) # It only waits for others.
target_link_libraries(compare PRIVATE test_process CLI11::CLI11 fmt::fmt)

weft_unify_if_asked(weft_bench compare)

add_executable(leak_pause leak_pause.cpp)
target_link_libraries(leak_pause PRIVATE weft::weft)

add_custom_target(benchmarks)
add_dependencies(benchmarks weft_bench leak_pause compare)

find_library(BOEHM_LIBRARY gc)
find_path(BOEHM_INCLUDE_DIR gc/gc.h)
if(BOEHM_LIBRARY AND BOEHM_INCLUDE_DIR)
  add_executable(boehm_peer peers/boehm/heap.cpp)
  target_include_directories(boehm_peer SYSTEM PRIVATE ${BOEHM_INCLUDE_DIR})
  target_link_libraries(boehm_peer PRIVATE bench_harness ${BOEHM_LIBRARY} Threads::Threads)
  add_dependencies(benchmarks boehm_peer)
endif()

find_package(boost_fiber CONFIG QUIET)
if(TARGET Boost::fiber)
  add_executable(fiber_peer EXCLUDE_FROM_ALL peers/fiber/sched.cpp)
  target_link_libraries(fiber_peer PRIVATE bench_harness Boost::fiber Threads::Threads)
  add_dependencies(benchmarks fiber_peer)
endif()

add_dependencies(bench_test weft_bench compare)
