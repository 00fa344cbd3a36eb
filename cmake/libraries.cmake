# How the parts become libraries. They are first joined into one object of machine code, so that link-time optimisation
# is done once, however many programs link it. Hosts get a copy in which only the public names are global, so that the
# runtime's own cannot clash with theirs.

# Keeps a library that the runtime needs, by its path for this build and by its name for the installed one.
function(tide_add_dependency path)
  get_filename_component(folder "${path}" DIRECTORY)
  get_filename_component(name "${path}" NAME)
  string(REGEX REPLACE "^lib(.+)\\.(so|dll\\.a|a)$" "\\1" name "${name}")
  string(REGEX REPLACE "\\.dll$" "" name "${name}")
  set_property(GLOBAL APPEND PROPERTY TIDE_DEPENDENCY_PATHS ${path})
  if(folder AND NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    set_property(GLOBAL APPEND PROPERTY TIDE_DEPENDENCY_FLAGS -L${folder})
  endif()
  set_property(GLOBAL APPEND PROPERTY TIDE_DEPENDENCY_FLAGS -l${name})
endfunction()

# The compiler, as the command that joins objects into one. It compiles what was left for link-time optimisation.
function(tide_joining_command variable)
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
  list(FILTER flags EXCLUDE REGEX "^(--coverage|-fsanitize|-fprofile)") # which would bring their libraries along
  if(CMAKE_SYSROOT)
    list(APPEND flags --sysroot=${CMAKE_SYSROOT})
  endif()
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    list(APPEND flags -flto=auto -flinker-output=nolto-rel)
  else()
    if(CMAKE_C_COMPILER_TARGET)
      list(APPEND flags --target=${CMAKE_C_COMPILER_TARGET})
    endif()
    if(CMAKE_INTERPROCEDURAL_OPTIMIZATION OR CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE)
      list(APPEND flags ${CMAKE_C_COMPILE_OPTIONS_IPO} ${CMAKE_C_LINK_OPTIONS_IPO})
    endif()
  endif()
  set(${variable} ${CMAKE_C_COMPILER} ${flags} -r -nostdlib PARENT_SCOPE)
endfunction()

# tide_join(NAME PART...) joins object libraries and whole static ones. It makes the static library NAME, which has
# every internal name and is for Tide's own programs. The property TIDE_OBJECT gives its one object.
function(tide_join name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${CMAKE_CFG_INTDIR}/${name}.o)
  string(REPLACE "/./" "/" object ${object})
  set(inputs "")
  foreach(part IN LISTS ARGN)
    get_target_property(type ${part} TYPE)
    if(type STREQUAL "OBJECT_LIBRARY")
      list(APPEND inputs $<TARGET_OBJECTS:${part}>)
    else()
      list(APPEND inputs $<TARGET_FILE:${part}>)
    endif()
  endforeach()
  tide_joining_command(join)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${join} -o ${object} -Wl,--whole-archive ${inputs} -Wl,--no-whole-archive
    DEPENDS ${ARGN} ${inputs}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${name} STATIC ${object})
  get_property(paths GLOBAL PROPERTY TIDE_DEPENDENCY_PATHS)
  target_link_libraries(${name} INTERFACE tide_headers ${paths})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C TIDE_OBJECT ${object})
endfunction()

# Makes Tide::NAME and Tide::NAME_shared, which are libFILE.a and libFILE.so, from what tide_join() made.
function(tide_add_libraries name file joined)
  get_target_property(whole ${joined} TIDE_OBJECT)
  string(REGEX REPLACE "\\.o$" "_public.o" object ${whole})
  set(exported ${PROJECT_SOURCE_DIR}/cmake/exported.txt)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbols=${exported} ${whole} ${object}
    DEPENDS ${joined} ${exported}
    VERBATIM)
  add_custom_target(tide_${name}_object DEPENDS ${object})

  add_library(tide_${name}_static STATIC ${object})
  add_library(tide_${name}_shared SHARED ${object})
  add_library(Tide::${name} ALIAS tide_${name}_static)
  add_library(Tide::${name}_shared ALIAS tide_${name}_shared)
  foreach(target tide_${name}_static tide_${name}_shared)
    add_dependencies(${target} tide_${name}_object)
    target_include_directories(${target} INTERFACE
      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include> $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
    set_target_properties(${target} PROPERTIES
      OUTPUT_NAME ${file} LINKER_LANGUAGE C
      ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  endforeach()

  get_property(paths GLOBAL PROPERTY TIDE_DEPENDENCY_PATHS)
  get_property(flags GLOBAL PROPERTY TIDE_DEPENDENCY_FLAGS)
  target_link_libraries(tide_${name}_static INTERFACE "$<BUILD_INTERFACE:${paths}>" "$<INSTALL_INTERFACE:${flags}>")
  target_link_libraries(tide_${name}_shared PRIVATE ${paths})
  set_target_properties(tide_${name}_static PROPERTIES EXPORT_NAME ${name})
  set_target_properties(tide_${name}_shared PROPERTIES
    EXPORT_NAME ${name}_shared VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  if(WIN32)
    tide_make_dll(tide_${name}_shared ${file})
  else()
    target_link_options(tide_${name}_shared PRIVATE LINKER:-Bsymbolic-functions)
  endif()
  set_property(GLOBAL APPEND PROPERTY TIDE_LIBRARIES ${name})
endfunction()
