# The libraries that some formats need. Without one, its format gives TIDE_UNAVAILABLE and all else works.

# Sets `found`. What was missing before is looked for again.
macro(find_optional name header library format)
  set(found OFF)
  if(TIDE_${name})
    find_path(${name}_INCLUDE_DIR ${header})
    find_library(${name}_LIBRARY ${library})
    if(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
      set(found ON)
      target_include_directories(tide_runtime SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
    else()
      message(STATUS "lib${library} was not found, so this build cannot use ${format} files")
    endif()
  endif()
endmacro()

function(link_optional name header library format)
  find_optional(${name} ${header} ${library} ${format})
  if(found)
    target_compile_definitions(tide_runtime PRIVATE TD_${name})
    target_link_libraries(tide_runtime PRIVATE ${${name}_LIBRARY})
  endif()
endfunction()

link_optional(JANSSON jansson.h jansson safetensors)
link_optional(LIBPNG png.h png PNG)
link_optional(LIBJPEG jpeglib.h jpeg JPEG)

# libzip is opened on first use, by the name that has its major version.
find_optional(LIBZIP zip.h zip npz)
if(found)
  get_filename_component(libzip ${LIBZIP_LIBRARY} REALPATH)
  get_filename_component(libzip ${libzip} NAME)
  string(REGEX REPLACE "(\\.so\\.[0-9]+).*" "\\1" libzip ${libzip})
  target_compile_definitions(tide_runtime PRIVATE TD_LIBZIP="${libzip}")
endif()
