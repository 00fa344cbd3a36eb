# What building with MinGW needs.

add_compile_definitions(_WIN32_WINNT=0x0602 WIN32_LEAN_AND_MEAN __USE_MINGW_ANSI_STDIO=1)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # GCC checks formats by Microsoft's printf() rather than MinGW's, which is the one in use.
  add_compile_options(-Wno-format)
  # MinGW's isnan() and its like convert to float in branches that are not taken.
  add_compile_options(-Wno-float-conversion)
  # It also spills AVX registers as if the stack were aligned for them, which on Windows it is not.
  add_compile_options(-Wa,-muse-unaligned-vector-move)
  # Larger models reach data through shared stubs, which would stay global in the static libraries.
  add_compile_options(-mcmodel=small)
endif()

# The DLL needs none of MinGW's, and its .def file lets MSVC's `lib` make an import library.
function(tide_make_dll target file)
  set_target_properties(${target} PROPERTIES
    PREFIX "" IMPORT_PREFIX lib RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  file(STRINGS ${PROJECT_SOURCE_DIR}/cmake/exported.txt exported)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${file}.map)
  file(WRITE ${script} "{ global: ${exported}; local: *; };\n")
  target_link_options(${target} PRIVATE -static-libgcc
    LINKER:--export-all-symbols,--version-script,${script},--output-def,${PROJECT_BINARY_DIR}/lib/${file}.def)
endfunction()
