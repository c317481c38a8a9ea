# LibTorch's own CMake package wants a whole CUDA toolkit, so its files are named here.
add_library(braze_torch INTERFACE IMPORTED)
target_include_directories(braze_torch INTERFACE "${BRAZE_TORCH_DIR}/include"
                           "${BRAZE_TORCH_DIR}/include/torch/csrc/api/include")
target_link_libraries(braze_torch INTERFACE braze_cuda_headers)
foreach(name c10 c10_cuda torch_cpu torch_cuda)
  find_library(BRAZE_${name}_LIBRARY ${name} HINTS "${BRAZE_TORCH_DIR}/lib" REQUIRED)
  target_link_libraries(braze_torch INTERFACE "${BRAZE_${name}_LIBRARY}")
endforeach()

braze_add_layer(frontend braze_runtime braze_torch)

# Every object of every layer: the front end registers itself from static initialisers, and C++
# programs call the rest.
add_library(braze SHARED)
foreach(layer csrc scheduler codegen runtime frontend)
  target_sources(braze PRIVATE $<TARGET_OBJECTS:braze_${layer}>)
endforeach()
target_link_libraries(braze PRIVATE braze_frontend PUBLIC $<BUILD_INTERFACE:braze_torch>)
target_include_directories(braze PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
add_dependencies(braze braze-worker)
target_link_options(braze PRIVATE LINKER:-Bsymbolic-functions)

# The Python package loads lib/libbraze.so from its own folder.
if(NOT SKBUILD)
  set(package "${PROJECT_SOURCE_DIR}/python/braze")
  file(RELATIVE_PATH binaries "${package}" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  file(MAKE_DIRECTORY "${package}")
  file(CREATE_LINK "${binaries}" "${package}/lib" SYMBOLIC)
endif()
