find_package(Threads REQUIRED)
find_package(fmt 8 REQUIRED)
# A wheel must not need the system's libfmt, but other builds are quicker with it.
if(SKBUILD)
  set(fmt fmt::fmt-header-only)
else()
  set(fmt fmt::fmt)
endif()
find_package(nlohmann_json 3 REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
if(BRAZE_EMULATOR)
  set(Boost_USE_STATIC_LIBS ON)
  find_package(Boost CONFIG REQUIRED COMPONENTS context)
endif()

# PyTorch's packages bring LibTorch, NVRTC and the CUDA headers, so no toolkit is needed.
find_package(Python COMPONENTS Interpreter)
if(Python_FOUND)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE torchPackage OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
set(BRAZE_TORCH_DIR "${torchPackage}" CACHE PATH "The folder with LibTorch's include/ and lib/")
get_filename_component(packages "${BRAZE_TORCH_DIR}" DIRECTORY)
set(cudaRoots "${packages}/nvidia/cu13" "${packages}/nvidia/cuda_nvrtc"
              "${packages}/nvidia/cuda_runtime" $ENV{CUDA_HOME} /usr/local/cuda
              "${packages}/triton/backends/nvidia")

# Headers only: the driver and NVRTC are opened at run time.
add_library(braze_cuda_headers INTERFACE IMPORTED)
foreach(header cuda.h nvrtc.h crt/host_defines.h)
  string(MAKE_C_IDENTIFIER "BRAZE_${header}_DIR" folder)
  find_path(${folder} ${header} HINTS ${cudaRoots} PATH_SUFFIXES include REQUIRED)
  target_include_directories(braze_cuda_headers INTERFACE "${${folder}}")
endforeach()
find_library(BRAZE_NVRTC NAMES libnvrtc.so.13 libnvrtc.so.12 HINTS ${cudaRoots}
             PATH_SUFFIXES lib lib64 REQUIRED)
