function(add_c_test name)
  add_executable(test_${name} ${ARGN} c/check.c)
  target_link_libraries(test_${name} PRIVATE tide_runtime m)
endfunction()

add_c_test(runtime c/runtime.c c/api.c c/host.c c/kernel.c c/memory.c c/scalars.c)
add_c_test(ulp c/ulp.c)

add_subdirectory(simulator)
