add_c_test(hosted LUA POSIX hosted/main.c hosted/ops.c c/engine.c)
add_c_test(states LUA THREADED POSIX c/states.c c/engine.c)
if(TARGET test_hosted AND NOT CMAKE_CROSSCOMPILING)
  target_include_directories(test_hosted PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(test_hosted PRIVATE TESTS="${CMAKE_CURRENT_SOURCE_DIR}" LIBRARY="$<TARGET_FILE:tide_core_shared>"
    SIMULATOR="$<TARGET_FILE:tide_simulator>")
  target_link_libraries(test_hosted PRIVATE tide_simulator)
  add_dependencies(test_hosted tide_core_shared)
endif()
