function(add_c_test name)
  add_executable(test_${name} ${ARGN} c/check.c)
  target_link_libraries(test_${name} PRIVATE tide_runtime m)
endfunction()

add_c_test(runtime c/runtime.c c/api.c c/host.c c/kernel.c c/memory.c c/scalars.c)
add_c_test(ulp c/ulp.c)
add_c_test(files c/files.c)
target_compile_definitions(test_files PRIVATE FILES="${CMAKE_CURRENT_SOURCE_DIR}/files")
if(TIDE_LUA)
  find_package(Lua 5.4 EXACT REQUIRED)
  add_c_test(tracing c/tracing.c)
  target_link_libraries(test_tracing PRIVATE tide_lua ${LUA_LIBRARIES})
  target_link_options(test_tracing PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
endif()

add_subdirectory(simulator)
include(cuda/simulated.cmake)

# Not named test_*, since it takes minutes and needs NVRTC; .ci/cuda runs it.
add_executable(cuda_sources cuda/sources.c c/check.c)
target_link_libraries(cuda_sources PRIVATE tide_runtime m)
