# What is made from docs/reference: the help inside the tide command, and the stubs for editors.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/reference/*.md)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS tide/*.lua)

if(TARGET tide)
  set(embedded ${CMAKE_CURRENT_BINARY_DIR}/help_sources.h)
  add_custom_command(
    OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/gathered -DOUTPUT=${embedded} -P
            ${CMAKE_CURRENT_SOURCE_DIR}/gather.cmake
    DEPENDS gather.cmake ../lua/embed.cmake ${pages} ${modules})

  add_library(tide_help OBJECT help.c ${embedded})
  target_include_directories(tide_help PUBLIC .)
  target_include_directories(tide_help SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(tide PRIVATE tide_help)
endif()

if(CMAKE_CROSSCOMPILING OR NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  return()
elseif(TARGET tide)
  set(lua tide)
else()
  find_program(TIDE_STUBS_LUA NAMES lua5.4 luajit lua DOC "A Lua to write the stubs with, where there is no command")
  if(NOT TIDE_STUBS_LUA)
    return()
  endif()
  set(lua ${TIDE_STUBS_LUA})
endif()
set(stubs ${PROJECT_BINARY_DIR}/stubs)
add_custom_command(
  OUTPUT ${stubs}/tide.lua
  COMMAND ${CMAKE_COMMAND} -E make_directory ${stubs}/tide
  COMMAND ${lua} ${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.lua ${stubs}
  DEPENDS write_stubs.lua ${pages} ${modules})
add_custom_target(tide_stubs ALL DEPENDS ${stubs}/tide.lua)
