# A project of its own, which uses an installed Braze:
#   cmake -S examples -B examples-build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.22)
project(BrazeExample LANGUAGES CXX)

find_package(Braze 0.1 REQUIRED)
add_executable(run_model run_model.cpp)
target_link_libraries(run_model PRIVATE Braze::braze)
