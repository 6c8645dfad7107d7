cmake_minimum_required(VERSION 3.18)
project(surrogate_examples CXX)

# Point CMAKE_PREFIX_PATH at onnxruntime: one of its release archives, or conda-forge's onnxruntime-cpp.
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)
find_path(ONNXRUNTIME_INCLUDE onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)

add_library(surrogate surrogate.cpp)
target_compile_features(surrogate PUBLIC cxx_std_17)
target_include_directories(surrogate PUBLIC . PRIVATE ${ONNXRUNTIME_INCLUDE})
target_link_libraries(surrogate PRIVATE ${ONNXRUNTIME_LIBRARY})
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # onnxruntime may need a newer libstdc++ than the compiler's; it brings its own when it runs.
  target_link_options(surrogate INTERFACE LINKER:--allow-shlib-undefined)
endif()

add_executable(rollout_cpp rollout.cpp)
target_link_libraries(rollout_cpp surrogate)

include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
  add_executable(rollout_fortran surrogate_interface.f90 rollout.f90)
  target_link_libraries(rollout_fortran surrogate)
endif()
