# These link Tide as any engine would: through the public library and its headers.
if(NOT UNIX OR NOT LUA_LIBRARIES)
  return()
endif()
find_package(Threads REQUIRED)

function(add_host name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${LUA_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE Tide::lua ${LUA_LIBRARIES} Threads::Threads m)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

add_host(particles particles/main.c particles/jobs.c particles/report.c particles/script.c)

# The program in the manual.
set(page ${PROJECT_SOURCE_DIR}/docs/embedding.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
string(REGEX MATCH "```c\n([^`]*)```" text "${text}")
file(CONFIGURE OUTPUT first_frame.c CONTENT "${CMAKE_MATCH_1}" @ONLY)
add_host(first_frame ${CMAKE_CURRENT_BINARY_DIR}/first_frame.c)
