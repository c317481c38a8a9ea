target_link_libraries(braze_runtime PRIVATE braze_cuda_headers nlohmann_json::nlohmann_json
                                            Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(braze_runtime PRIVATE "${XXHASH_INCLUDE_DIR}")
target_compile_definitions(braze_runtime PRIVATE BRAZE_VERSION="${PROJECT_VERSION}"
                           BRAZE_EMULATOR=$<BOOL:${BRAZE_EMULATOR}>)
if(BRAZE_EMULATOR)
  target_link_libraries(braze_runtime PRIVATE Boost::context)
endif()

# Programs that run from the build tree find NVRTC without PyTorch having loaded it.
get_filename_component(nvrtcFolder "${BRAZE_NVRTC}" DIRECTORY)
list(APPEND CMAKE_BUILD_RPATH "${nvrtcFolder}")
