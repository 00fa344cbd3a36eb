# Writes the header that holds the Lua library's sources as strings. Run with -DFOLDER=bindings/lua -DOUTPUT=file.

file(GLOB_RECURSE paths RELATIVE ${FOLDER} ${FOLDER}/tide/*.lua)
foreach(path IN LISTS paths)
  string(REGEX REPLACE "\\.lua$" "" module ${path})
  string(REPLACE "/" "." module ${module})
  string(REPLACE "." "_" symbol ${module})
  file(READ ${FOLDER}/${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND header "static const unsigned char SOURCE_${symbol}[] = \"${bytes}\";\n")
  string(APPEND list " X(${symbol}, \"${module}\", \"${path}\")")
endforeach()
file(WRITE ${OUTPUT} "${header}#define EMBEDDED_MODULES(X)${list}\n")
