# Gives Tide::core, Tide::lua and Tide::luajit, as far as they were built, and each again with _shared after it.
# Their names are also the package's components.
include(${CMAKE_CURRENT_LIST_DIR}/TideTargets.cmake)

foreach(Tide_component IN LISTS Tide_FIND_COMPONENTS)
  if(TARGET Tide::${Tide_component})
    set(Tide_${Tide_component}_FOUND TRUE)
  elseif(Tide_FIND_REQUIRED_${Tide_component})
    set(Tide_FOUND FALSE)
    set(Tide_NOT_FOUND_MESSAGE "This Tide was built without '${Tide_component}'.")
  endif()
endforeach()
unset(Tide_component)
