# LibTorch's own CMake package wants a whole CUDA toolkit, so its files are named here.
add_library(braze_torch INTERFACE IMPORTED)
target_include_directories(braze_torch INTERFACE "${BRAZE_TORCH_DIR}/include"
                           "${BRAZE_TORCH_DIR}/include/torch/csrc/api/include")
target_link_libraries(braze_torch INTERFACE braze_cuda_headers)
foreach(name c10 c10_cuda torch_cpu torch_cuda)
  find_library(BRAZE_${name}_LIBRARY ${name} HINTS "${BRAZE_TORCH_DIR}/lib" REQUIRED)
  target_link_libraries(braze_torch INTERFACE "${BRAZE_${name}_LIBRARY}")
endforeach()
find_library(BRAZE_CUDART NAMES libcudart.so.13 libcudart.so.12 HINTS ${cudaRoots}
             PATH_SUFFIXES lib lib64 REQUIRED)
target_link_libraries(braze_torch INTERFACE "${BRAZE_CUDART}")

braze_add_layer(frontend braze_runtime braze_torch)

# LibTorch's headers cost ten seconds a file, so each folder is compiled as one.
set_target_properties(braze_frontend PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_compile_options(braze_frontend PRIVATE "-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
foreach(unit "call;executor.cpp" "graph;fx;python" group executable torchscript aten aten/rules)
  list(GET unit 0 name)
  get_filename_component(name "${name}" NAME)
  list(TRANSFORM unit PREPEND "${PROJECT_SOURCE_DIR}/frontend/")
  list(TRANSFORM unit APPEND "/*.cpp" REGEX "/[a-z]+$")
  file(GLOB sources ${unit})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
endforeach()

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

# The Python package loads lib/libbraze.so from its own folder, if it has the PyTorch named there.
file(STRINGS "${BRAZE_TORCH_DIR}/include/torch/headeronly/version.h" torchVersion
     REGEX "define TORCH_VERSION_(MAJOR|MINOR|PATCH)")
string(REGEX MATCHALL "[0-9]+" torchVersion "${torchVersion}")
list(JOIN torchVersion "." torchVersion)
file(WRITE "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/torch_version.txt" "${torchVersion}\n")
if(NOT SKBUILD)
  set(package "${PROJECT_SOURCE_DIR}/python/braze")
  file(RELATIVE_PATH binaries "${package}" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  file(MAKE_DIRECTORY "${package}")
  file(CREATE_LINK "${binaries}" "${package}/lib" SYMBOLIC)
  # What installing would write, so that torch.compile finds the backend in a checkout too.
  set(metadata "${package}-${PROJECT_VERSION}.dist-info")
  file(WRITE "${metadata}/METADATA" "Metadata-Version: 2.1\nName: braze\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE "${metadata}/entry_points.txt" "[torch_dynamo_backends]\nbraze = braze._backend:backend\n")
endif()
