enable_testing()
find_package(GTest REQUIRED)

function(braze_glob variable)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/")
  list(TRANSFORM ARGN APPEND "/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Test code is compiled once and runs briefly, so it is not optimised.
add_library(braze_test_options INTERFACE)
target_compile_options(braze_test_options INTERFACE -O0)
target_include_directories(braze_test_options INTERFACE "${PROJECT_SOURCE_DIR}")
target_link_libraries(braze_test_options INTERFACE GTest::gmock GTest::gtest)

braze_glob(sources test/support)
add_library(braze_test_support STATIC ${sources})
target_link_libraries(braze_test_support PUBLIC braze_test_options PRIVATE fmt::fmt)

function(braze_add_tests name)
  braze_glob(sources ${ARGN})
  add_executable(${name} test/main.cpp ${sources})
  target_link_libraries(${name} PRIVATE braze_test_support)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

braze_add_tests(braze_tests test/csrc test/scheduler test/codegen test/runtime)
target_link_libraries(braze_tests PRIVATE braze_runtime braze_cuda_headers fmt::fmt)

add_library(braze_mock_driver MODULE test/mock_driver/driver.cpp test/mock_driver/graphs.cpp)
target_include_directories(braze_mock_driver PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(braze_mock_driver PRIVATE braze_cuda_headers)
target_link_options(braze_mock_driver PRIVATE LINKER:-soname,libcuda.so.1)
add_dependencies(braze_tests braze-worker braze_mock_driver)

if(BRAZE_FRONTEND)
  braze_add_tests(braze_frontend_tests test/frontend)
  target_link_libraries(braze_frontend_tests PRIVATE braze)

  file(GLOB examples CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/examples/*.cpp")
  foreach(example IN LISTS examples)
    get_filename_component(name "${example}" NAME_WE)
    add_executable(example_${name} "${example}")
    target_link_libraries(example_${name} PRIVATE braze braze_test_options)
  endforeach()
endif()
