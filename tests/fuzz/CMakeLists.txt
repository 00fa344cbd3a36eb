# One libFuzzer program for each parser. Only the parsers and the core are optimised and instrumented, since the rest
# would take minutes to build that way and sees none of a file's bytes but as elements.
set(runtime ${PROJECT_SOURCE_DIR}/runtime)
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
set(instrumented -O1 -gline-tables-only -fno-omit-frame-pointer ${sanitizers})
file(GLOB parsers CONFIGURE_DEPENDS ${runtime}/io/*.c)
file(GLOB core CONFIGURE_DEPENDS ${runtime}/core/*.c)
set_source_files_properties(${parsers} TARGET_DIRECTORY tide_runtime
  PROPERTIES COMPILE_OPTIONS "${instrumented};-fsanitize=fuzzer-no-link")
set_source_files_properties(${core} TARGET_DIRECTORY tide_runtime PROPERTIES COMPILE_OPTIONS "${instrumented}")

find_package(ZLIB REQUIRED)
foreach(format npy npz safetensors csv idx png jpeg)
  string(TOUPPER ${format} upper)
  add_executable(fuzz_${format} decode.c)
  target_compile_definitions(fuzz_${format} PRIVATE FORMAT=TIDE_FORMAT_${upper})
  target_compile_options(fuzz_${format} PRIVATE ${instrumented})
  target_link_options(fuzz_${format} PRIVATE ${sanitizers} -fsanitize=fuzzer)
  target_link_libraries(fuzz_${format} PRIVATE tide_runtime ZLIB::ZLIB)
endforeach()
