option(TIDE_LIBEDIT "Use libedit, if it is found, to edit lines in the REPL" ON)

file(GLOB_RECURSE repl_sources CONFIGURE_DEPENDS tide/*.lua)
set(repl_header ${CMAKE_CURRENT_BINARY_DIR}/repl_sources.h)
add_custom_command(
  OUTPUT ${repl_header}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR} -DOUTPUT=${repl_header} -P ../lua/embed.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ../lua/embed.cmake ${repl_sources})

add_executable(tide main.c console.c interrupts.c modules.c ${repl_header})
target_include_directories(tide SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tide PRIVATE tide_lua ${LUA_LIBRARIES})
set_target_properties(tide PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# libedit is opened at the first prompt, by the name that has its major version, so that a script does not wait for it.
if(TIDE_LIBEDIT)
  find_path(LIBEDIT_INCLUDE_DIR histedit.h)
  find_library(LIBEDIT_LIBRARY edit)
endif()
if(TIDE_LIBEDIT AND LIBEDIT_INCLUDE_DIR AND LIBEDIT_LIBRARY)
  get_filename_component(libedit ${LIBEDIT_LIBRARY} REALPATH)
  get_filename_component(libedit ${libedit} NAME)
  string(REGEX REPLACE "(\\.so\\.[0-9]+).*" "\\1" libedit ${libedit})
  target_sources(tide PRIVATE editor.c keyboard.c)
  target_include_directories(tide SYSTEM PRIVATE ${LIBEDIT_INCLUDE_DIR})
  target_compile_definitions(tide PRIVATE CLI_LIBEDIT="${libedit}")
  target_link_libraries(tide PRIVATE ${CMAKE_DL_LIBS})
elseif(TIDE_LIBEDIT)
  message(STATUS "libedit was not found, so this build's REPL has no history or completion")
endif()
