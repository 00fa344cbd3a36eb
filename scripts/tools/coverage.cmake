# Given to CMake as CMAKE_PROJECT_INCLUDE by coverage.sh. It adds counters to the product, and none to the tests.
set(counted tide tide_help tide_runtime_parts tide_lua_parts tide_luajit_parts)
set(loops tide_sse2 tide_avx2 tide_avx512 tide_neon tide_generic)
# gcov works out most counts from a few, so one that is lost between threads could make a branch seem taken.
set(counters --coverage -fprofile-update=atomic)
# A function that is inlined before it gets its counters has its branches counted again at each call.
set(once -Dalways_inline=unused -fno-early-inlining)
# Without optimisation each condition in the source is a branch, but the vector loops would then be too slow.
add_compile_options(
  "$<$<IN_LIST:$<TARGET_PROPERTY:NAME>,${counted}>:${counters};${once};-O0>"
  "$<$<IN_LIST:$<TARGET_PROPERTY:NAME>,${loops}>:${counters};${once}>")
add_link_options(--coverage)
