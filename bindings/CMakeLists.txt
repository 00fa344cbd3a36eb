find_package(Lua 5.4 EXACT REQUIRED)

file(GLOB_RECURSE lua_sources CONFIGURE_DEPENDS lua/tide/*.lua)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_sources.h)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/lua -DOUTPUT=${embedded} -P lua/embed.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS lua/embed.cmake ${lua_sources})

file(GLOB sources CONFIGURE_DEPENDS lua/*.c)
add_library(tide_lua OBJECT ${sources} ${embedded})
target_include_directories(tide_lua SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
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
