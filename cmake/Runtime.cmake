set(runtime "${PROJECT_SOURCE_DIR}/runtime")
target_link_libraries(braze_runtime PRIVATE braze_cuda_headers nlohmann_json::nlohmann_json
                                            Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(braze_runtime PRIVATE "${XXHASH_INCLUDE_DIR}")
target_compile_definitions(braze_runtime PRIVATE BRAZE_VERSION="${PROJECT_VERSION}"
                           BRAZE_EMULATOR=$<BOOL:${BRAZE_EMULATOR}>)
braze_embed_text(braze_runtime compareKernelText "${runtime}/tuning/compare.cuh")

if(BRAZE_EMULATOR)
  target_link_libraries(braze_runtime PRIVATE Boost::context)
  braze_embed_text(braze_runtime emulatorPreludeText "${runtime}/emulator/interface.h"
                   "${runtime}/emulator/prelude.cuh")
  # Sanitizers lose track of frames that switch stacks.
  set_source_files_properties("${runtime}/emulator/fiber.cpp" "${runtime}/emulator/grid.cpp"
                              PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=address,thread")
else()
  get_target_property(sources braze_runtime SOURCES)
  list(FILTER sources EXCLUDE REGEX "/runtime/emulator/[a-z_]+\\.cpp$")
  set_target_properties(braze_runtime PROPERTIES SOURCES "${sources}")
endif()

# Programs that run from the build tree find NVRTC without PyTorch having loaded it.
get_filename_component(nvrtcFolder "${BRAZE_NVRTC}" DIRECTORY)
list(APPEND CMAKE_BUILD_RPATH "${nvrtcFolder}")

add_executable(braze-worker "${runtime}/tuning/main.cpp")
target_link_libraries(braze-worker PRIVATE braze_runtime)
