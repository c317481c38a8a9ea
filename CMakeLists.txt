cmake_minimum_required(VERSION 3.22)
project(Braze VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition)

find_package(fmt 9 REQUIRED)
include(cmake/Layers.cmake)

braze_add_layer(csrc)
target_link_libraries(braze_csrc PRIVATE fmt::fmt)
