# Sets `lua_headers` to the folder of Lua 5.4's headers, which is all that the binding needs, or to nothing.
# TIDE_LUA stays on only if there is also a library, which programs need.

set(lua_headers "")
if(TIDE_LUA AND (standalone OR TIDE_COMMAND OR TIDE_TESTS))
  find_package(Lua 5.4 EXACT QUIET)
  set(candidate ${LUA_INCLUDE_DIR})
elseif(TIDE_LUA AND LUA_INCLUDE_DIR)
  set(candidate ${LUA_INCLUDE_DIR})
elseif(TIDE_LUA)
  # FindLua would leave its answer in the cache, where the enclosing project's own search would take it.
  find_path(TIDE_LUA_INCLUDE_DIR lua.h PATH_SUFFIXES lua5.4 lua-5.4 lua54 lua)
  set(candidate ${TIDE_LUA_INCLUDE_DIR})
endif()

if(TIDE_LUA AND EXISTS "${candidate}/lua.h")
  file(STRINGS ${candidate}/lua.h right_version REGEX "^#define[ \t]+LUA_VERSION_NUM[ \t]+504")
  if(right_version)
    set(lua_headers ${candidate})
  endif()
endif()

if(TIDE_LUA AND NOT lua_headers)
  message(STATUS "Lua 5.4's headers were not found, so Tide is built without its binding (set LUA_INCLUDE_DIR)")
elseif(TIDE_LUA AND TIDE_COMMAND AND NOT LUA_LIBRARIES)
  message(STATUS "Lua 5.4's library was not found, so Tide is built without its command (set LUA_LIBRARY)")
endif()
if(NOT lua_headers OR NOT LUA_LIBRARIES)
  set(TIDE_LUA OFF)
endif()
