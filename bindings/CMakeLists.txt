find_package(Lua 5.4 EXACT REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS lua/*.c)
add_library(tide_lua OBJECT ${sources})
target_include_directories(tide_lua PUBLIC lua)
target_include_directories(tide_lua SYSTEM PUBLIC ${LUA_INCLUDE_DIR})
target_link_libraries(tide_lua PUBLIC tide_runtime)

# The module takes Lua's functions from its host. Lua unloads modules as it closes, before every finalizer has run.
add_library(tide_module MODULE)
target_link_libraries(tide_module PRIVATE tide_lua)
target_link_options(tide_module PRIVATE LINKER:-z,nodelete)
set_target_properties(tide_module PROPERTIES PREFIX "" OUTPUT_NAME tide LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(tide cli/main.c)
target_link_libraries(tide PRIVATE tide_lua ${LUA_LIBRARIES})
set_target_properties(tide PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
