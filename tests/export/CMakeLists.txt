# The examples, and a caller that only the tests need. export/examples/check.sh builds it.
cmake_minimum_required(VERSION 3.18)
project(surrogate_tests CXX)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
add_subdirectory(../../export/examples examples)
add_executable(two_axes_caller two_axes_caller.cpp)
target_link_libraries(two_axes_caller surrogate)
