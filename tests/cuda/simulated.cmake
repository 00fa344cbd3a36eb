# What only the simulator can show of the CUDA back end. Paths are relative to tests/, which includes this file.
add_c_test(cuda cuda/simulated.c cuda/adoption.c cuda/failures.c cuda/libraries.c cuda/cache.c)
target_include_directories(test_cuda PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_cuda PRIVATE tide_simulator)
target_compile_definitions(test_cuda PRIVATE SIMULATOR_PATH="$<TARGET_FILE:tide_simulator>")
