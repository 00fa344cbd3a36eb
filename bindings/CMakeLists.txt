# A host sees this header alone, and not the binding's own beside it.
configure_file(lua/tide_lua.h ${PROJECT_BINARY_DIR}/include/tide_lua.h COPYONLY)

file(GLOB_RECURSE lua_sources CONFIGURE_DEPENDS lua/tide/*.lua)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_sources.h)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/lua -DOUTPUT=${embedded} -P lua/embed.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS lua/embed.cmake ${lua_sources})

add_custom_target(tide_lua_sources DEPENDS ${embedded})

# The runtime with the binding for one dialect of Lua, whose headers are in `include_dir`. With INLINED the two are
# optimised as one, which takes as long again as the runtime alone did.
function(tide_add_binding name include_dir)
  file(GLOB sources CONFIGURE_DEPENDS lua/*.c)
  add_library(${name}_parts OBJECT ${sources})
  add_dependencies(${name}_parts tide_lua_sources)
  target_include_directories(${name}_parts SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(${name}_parts PRIVATE lua)
  target_include_directories(${name}_parts SYSTEM PRIVATE ${include_dir})
  target_link_libraries(${name}_parts PRIVATE tide_headers)
  if("INLINED" IN_LIST ARGN)
    tide_join(${name} ${name}_parts tide_runtime_parts)
  else()
    tide_join(${name} ${name}_parts tide_runtime)
  endif()
  target_include_directories(${name} INTERFACE lua)
  target_include_directories(${name} SYSTEM INTERFACE ${include_dir})
endfunction()

# The module takes Lua's functions from its host. Lua unloads modules as it closes, before every finalizer has run.
function(tide_add_module name binding folder)
  add_library(${name} MODULE ${PROJECT_SOURCE_DIR}/bindings/lua/tide_lua.h)
  target_link_libraries(${name} PRIVATE ${binding})
  target_link_options(${name} PRIVATE LINKER:--undefined=luaopen_tide,-z,nodelete,-Bsymbolic-functions)
  set_target_properties(${name} PROPERTIES
    LINKER_LANGUAGE C PREFIX "" OUTPUT_NAME tide LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()

if(lua_headers)
  tide_add_binding(tide_lua ${lua_headers} INLINED)
  tide_add_libraries(lua tide_lua tide_lua)
  if(WIN32)
    target_link_libraries(tide_lua_shared PRIVATE ${LUA_LIBRARIES}) # a DLL may leave nothing for its host to supply
  else()
    tide_add_module(tide_module tide_lua ${PROJECT_BINARY_DIR})
  endif()
endif()
if(TIDE_LUA AND TIDE_COMMAND AND NOT WIN32)
  add_subdirectory(cli)
endif()

add_subdirectory(help)

include(luajit.cmake OPTIONAL)
if(TARGET tide_luajit)
  tide_add_libraries(luajit tide_luajit tide_luajit)
endif()
