if(SKBUILD)
  # In a wheel, beside the packages that bring LibTorch and NVRTC.
  set(libraries braze/lib)
  file(RELATIVE_PATH nvrtcPackage "${packages}" "${nvrtcFolder}")
  set(searched "$ORIGIN/../../torch/lib" "$ORIGIN/../../${nvrtcPackage}")
  install(FILES "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/torch_version.txt" DESTINATION ${libraries})
  install(TARGETS braze_calls LIBRARY DESTINATION ${libraries})
else()
  set(libraries lib)
  set(searched "${nvrtcFolder}")
  set_target_properties(braze PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(DIRECTORY csrc scheduler codegen runtime frontend DESTINATION include/braze
          FILES_MATCHING PATTERN "*.h")

  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(BrazeConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  configure_file(cmake/BrazeConfig.cmake.in BrazeConfig.cmake @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/BrazeConfig.cmake"
                "${PROJECT_BINARY_DIR}/BrazeConfigVersion.cmake" DESTINATION lib/cmake/Braze)
endif()

set_target_properties(braze PROPERTIES INSTALL_RPATH "${searched}")
install(TARGETS braze braze-worker LIBRARY DESTINATION ${libraries} RUNTIME DESTINATION ${libraries})
