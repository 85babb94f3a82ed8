cmake_minimum_required(VERSION 3.18)
project(feedline LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

set(FEEDLINE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
if(FEEDLINE_SANITIZE)
  set(CMAKE_CXX_FLAGS_DEBUG "-Og -g1")
  add_compile_options(-fsanitize=${FEEDLINE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${FEEDLINE_SANITIZE})
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*/*.cpp)
# NOMINSIZE: nanobind would otherwise optimise the kernels for size.
nanobind_add_module(_native NOMINSIZE ${sources})
target_include_directories(_native PRIVATE native)
target_compile_options(_native PRIVATE -Wall -Wextra)
install(TARGETS _native LIBRARY DESTINATION feedline)
# Lets its loops vectorise, and keeps their results the same on processors with fused multiply-add.
set_source_files_properties(native/features/normalizing.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-trapping-math;-ffp-contract=off")
