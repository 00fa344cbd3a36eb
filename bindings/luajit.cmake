# The same binding over LuaJIT 2.1, whose module is luajit/tide.so in the build folder. lua/compat.h has the differences.
option(TIDE_LUAJIT "Build the binding for LuaJIT too, if its headers are found" ON)
find_path(TIDE_LUAJIT_INCLUDE_DIR luajit.h PATH_SUFFIXES luajit-2.1 DOC "The folder of LuaJIT's headers")
find_library(TIDE_LUAJIT_LIBRARY NAMES luajit-5.1 luajit DOC "LuaJIT's library, which only hosts link")

if(TIDE_LUAJIT AND TIDE_LUAJIT_INCLUDE_DIR)
  tide_add_binding(tide_luajit ${TIDE_LUAJIT_INCLUDE_DIR})
  tide_add_module(tide_module_luajit tide_luajit ${PROJECT_BINARY_DIR}/luajit)
endif()
