# One static library for the sources of folder `name`. Its include path holds links to that folder
# and to those of the layers that it links, so that including any other fails to build.
function(braze_add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${name}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(NOT sources)
    set(sources "${PROJECT_BINARY_DIR}/empty_${name}.cpp")
    file(CONFIGURE OUTPUT "${sources}" CONTENT "")
  endif()
  set(root "${PROJECT_BINARY_DIR}/layers/${name}")
  file(MAKE_DIRECTORY "${root}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${name}" "${root}/${name}" SYMBOLIC)
  add_library(braze_${name} STATIC ${sources})
  target_include_directories(braze_${name} PUBLIC "$<BUILD_INTERFACE:${root}>")
  target_link_libraries(braze_${name} PUBLIC ${ARGN})
endfunction()

# Adds `braze::symbol()`, which returns the text of the given files, to `target`.
function(braze_embed_text target symbol)
  set(text "")
  foreach(path IN LISTS ARGN)
    file(READ "${path}" content)
    string(APPEND text "${content}\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(source "${PROJECT_BINARY_DIR}/embedded/${symbol}.cpp")
  file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
#include <string_view>
namespace braze {
std::string_view @symbol@() { return R"braze(@text@)braze"; }
}
]])
  target_sources(${target} PRIVATE "${source}")
endfunction()
