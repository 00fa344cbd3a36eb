cmake_minimum_required(VERSION 3.18)
project(Tide LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(TIDE_SLEEF "Use SLEEF for transcendental functions; without it they are scalar" ON)
option(TIDE_LUA "Build the Lua module and the tide command" ON)
option(TIDE_TESTS "Build the C tests" ON)
option(TIDE_WERROR "Treat warnings as errors" OFF)
set(TIDE_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
# Results are IEEE and the same in a loop's body and tail: no contraction, and nothing of -ffast-math but these two.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math)
add_compile_options(-fno-plt) # a small op makes a dozen calls into Lua
add_compile_options(-Wall -Wextra -Wconversion -Wshadow $<$<BOOL:${TIDE_WERROR}>:-Werror>)
if(TIDE_SANITIZE)
  add_compile_options(-fsanitize=${TIDE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TIDE_SANITIZE})
endif()

# An op on a few elements crosses a dozen files, and inlining across them takes a good part off its time.
include(CheckIPOSupported)
check_ipo_supported(RESULT can_inline_across_files)
if(can_inline_across_files AND NOT TIDE_SANITIZE AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
endif()

add_subdirectory(runtime)
if(TIDE_LUA)
  add_subdirectory(bindings)
endif()
if(TIDE_TESTS)
  add_subdirectory(tests)
endif()
