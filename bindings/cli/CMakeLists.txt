add_executable(tide main.c)
target_link_libraries(tide PRIVATE tide_lua ${LUA_LIBRARIES})
set_target_properties(tide PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
