# braze.lib.calls. Only this knows Python, so that libbraze.so serves C++ programs too.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_library(BRAZE_torch_python_LIBRARY torch_python HINTS "${BRAZE_TORCH_DIR}/lib" REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/python/extension/*.cpp")
add_library(braze_calls MODULE ${sources})
set_target_properties(braze_calls PROPERTIES OUTPUT_NAME calls PREFIX "" SUFFIX .abi3.so
                                             UNITY_BUILD ON CXX_VISIBILITY_PRESET hidden)
target_compile_definitions(braze_calls PRIVATE Py_LIMITED_API=0x030A0000)
target_include_directories(braze_calls PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(braze_calls PRIVATE Python::Module braze_torch "${BRAZE_torch_python_LIBRARY}")
add_dependencies(braze braze_calls)
