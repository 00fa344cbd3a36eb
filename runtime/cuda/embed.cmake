# Writes the header that holds the CUDA kernels' fixed source as strings. Run with -DRUNTIME=folder -DOUTPUT=file.

# The files in order, without the lines that include others, as a C string.
function(embed name)
  set(text "")
  foreach(path IN LISTS ARGN)
    file(READ ${RUNTIME}/${path} part)
    string(REGEX REPLACE "\n#include [^\n]*" "" part "${part}")
    string(APPEND text "${part}")
  endforeach()
  string(HEX "${text}" bytes)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND header "static const char ${name}[] = \"${bytes}\";\n")
  set(header "${header}" PARENT_SCOPE)
endfunction()

embed(EMBEDDED_PRELUDE cuda/device/types.cuh cuda/parameters.h core/half.h kernel/fma.h kernel/polynomials.h
      kernel/scalar_math.h cuda/device/divide.cuh)
embed(EMBEDDED_COMMON cuda/device/common.cuh)
embed(EMBEDDED_MAP cuda/device/map.cuh)
embed(EMBEDDED_STATES kernel/moments.h cuda/device/states.cuh)
embed(EMBEDDED_FOLD cuda/device/fold.cuh)

file(GLOB routines RELATIVE ${RUNTIME} ${RUNTIME}/cuda/routines/*.cuh)
foreach(path IN LISTS routines)
  get_filename_component(routine ${path} NAME_WE)
  file(STRINGS ${RUNTIME}/${path} included REGEX "^#include \"")
  list(TRANSFORM included REPLACE "#include \"(.*)\"" "\\1")
  embed(EMBEDDED_${routine} ${included} ${path})
  string(APPEND table "{\"${routine}\", EMBEDDED_${routine}}, ")
endforeach()
string(APPEND header "static const struct { const char *name, *source; } EMBEDDED_ROUTINES[] = {${table}{0, 0}};\n")
file(WRITE ${OUTPUT} "${header}")
