# It links Tide as any engine would: through the public library and its headers.
if(UNIX AND LUA_LIBRARIES)
  find_package(Threads REQUIRED)
  add_executable(particles particles/main.c particles/jobs.c particles/report.c particles/script.c)
  target_include_directories(particles SYSTEM PRIVATE ${LUA_INCLUDE_DIR})
  target_link_libraries(particles PRIVATE Tide::lua ${LUA_LIBRARIES} Threads::Threads m)
  set_target_properties(particles PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
