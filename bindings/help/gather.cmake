# Puts the help's modules in FOLDER, with one more that holds the reference's pages, and embeds them all in OUTPUT.

file(REMOVE_RECURSE ${FOLDER}/tide)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/tide DESTINATION ${FOLDER})
file(GLOB pages ${CMAKE_CURRENT_LIST_DIR}/../../docs/reference/*.md)
foreach(page IN LISTS pages)
  get_filename_component(name ${page} NAME)
  file(READ ${page} text)
  string(APPEND texts "[\"${name}\"] = [====[${text}]====],\n")
endforeach()
file(WRITE ${FOLDER}/tide/private/help/pages.lua "return {\n${texts}}\n")
include(${CMAKE_CURRENT_LIST_DIR}/../lua/embed.cmake)
