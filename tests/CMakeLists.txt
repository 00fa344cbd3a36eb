# add_c_test(NAME [LUA] [THREADED] [POSIX] SOURCE...) makes the program test_NAME, which scripts/test finds and runs.
# With LUA it has Lua and the binding. With THREADED, CI also runs it under ThreadSanitizer.
# With POSIX, a build for Windows leaves it out. Those without LUA make up core_tests, which cross builds run.
function(add_c_test name)
  cmake_parse_arguments(PARSE_ARGV 1 with "LUA;THREADED;POSIX" "" "")
  if((with_LUA AND NOT TIDE_LUA) OR (with_POSIX AND WIN32))
    return()
  endif()
  add_executable(test_${name} ${with_UNPARSED_ARGUMENTS} c/check.c)
  target_link_libraries(test_${name} PRIVATE Threads::Threads m)
  if(with_LUA)
    target_link_libraries(test_${name} PRIVATE tide_lua ${LUA_LIBRARIES})
  else()
    target_link_libraries(test_${name} PRIVATE tide_runtime)
    add_dependencies(core_tests test_${name})
  endif()
  if(with_THREADED)
    add_dependencies(threaded_tests test_${name})
  endif()
endfunction()

find_package(Threads REQUIRED)
add_custom_target(threaded_tests)
add_custom_target(core_tests)
if(TIDE_LUA)
  find_package(Lua 5.4 EXACT REQUIRED)
  add_dependencies(threaded_tests tide)
endif()

add_c_test(runtime THREADED c/runtime.c c/api.c c/engine.c c/host.c c/host_ops.c c/kernel.c c/loans.c c/memory.c
  c/options.c c/scalars.c)
add_c_test(ulp c/ulp.c)
add_c_test(files c/files.c c/scratch.c)
target_compile_definitions(test_files PRIVATE FILES="${CMAKE_CURRENT_SOURCE_DIR}/files")

# Any other program is described by a file beside its sources. Paths there are relative to this folder.
file(GLOB descriptions CONFIGURE_DEPENDS c/*.cmake)
foreach(description IN LISTS descriptions)
  include(${description})
endforeach()

# The simulator compiles kernels as it runs, with this machine's compiler.
if(WIN32 OR CMAKE_CROSSCOMPILING)
  return()
endif()
add_subdirectory(simulator)
include(cuda/simulated.cmake)

# Not named test_*, since they need the real NVRTC, and the first takes minutes; .ci/cuda runs them.
foreach(name sources manners)
  add_executable(cuda_${name} cuda/${name}.c c/check.c)
  target_link_libraries(cuda_${name} PRIVATE tide_runtime m)
endforeach()
