# Not named test_*, since .ci/luajit builds and runs it.
if(TARGET tide_luajit AND TIDE_LUAJIT_LIBRARY)
  add_executable(tide_luajit_host EXCLUDE_FROM_ALL c/luajit_host.c c/check.c)
  target_include_directories(tide_luajit_host SYSTEM PRIVATE ${TIDE_LUAJIT_INCLUDE_DIR})
  target_include_directories(tide_luajit_host PRIVATE ${PROJECT_SOURCE_DIR}/runtime) # for check.c
  target_link_libraries(tide_luajit_host PRIVATE Tide::luajit ${TIDE_LUAJIT_LIBRARY} m)
endif()
