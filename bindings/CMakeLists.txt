find_package(Lua 5.4 EXACT REQUIRED)

file(GLOB_RECURSE lua_sources CONFIGURE_DEPENDS lua/tide/*.lua)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_sources.h)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/lua -DOUTPUT=${embedded} -P lua/embed.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS lua/embed.cmake ${lua_sources})

add_custom_target(tide_lua_sources DEPENDS ${embedded})

# The binding's objects for one dialect of Lua, whose headers are in `include_dir`.
function(tide_add_binding name include_dir)
  file(GLOB sources CONFIGURE_DEPENDS lua/*.c)
  add_library(${name} OBJECT ${sources})
  add_dependencies(${name} tide_lua_sources)
  target_include_directories(${name} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(${name} PUBLIC lua)
  target_include_directories(${name} SYSTEM PUBLIC ${include_dir})
  target_link_libraries(${name} PUBLIC tide_runtime)
endfunction()

# The module takes Lua's functions from its host. Lua unloads modules as it closes, before every finalizer has run.
function(tide_add_module name binding folder)
  add_library(${name} MODULE)
  target_link_libraries(${name} PRIVATE ${binding})
  target_link_options(${name} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${name} PROPERTIES PREFIX "" OUTPUT_NAME tide LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()

tide_add_binding(tide_lua ${LUA_INCLUDE_DIR})
tide_add_module(tide_module tide_lua ${PROJECT_BINARY_DIR})
add_library(Tide::lua ALIAS tide_lua)

add_subdirectory(cli)
include(luajit.cmake OPTIONAL)
