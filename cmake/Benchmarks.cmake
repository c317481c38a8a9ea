find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/benchmarks/micro/*.cpp")
add_executable(braze_benchmarks ${sources})
target_link_libraries(braze_benchmarks PRIVATE $<LINK_ONLY:braze_test_support> braze benchmark::benchmark)
