add_library(tide_headers INTERFACE)
target_include_directories(tide_headers INTERFACE . include)

file(GLOB device_sources CONFIGURE_DEPENDS cuda/device/*.cuh cuda/routines/* cuda/parameters.h kernel/*.h core/half.h)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/cuda/embedded.h)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DRUNTIME=${CMAKE_CURRENT_SOURCE_DIR} -DOUTPUT=${embedded} -P cuda/embed.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS cuda/embed.cmake ${device_sources})

file(GLOB sources CONFIGURE_DEPENDS core/*.c kernel/*.c cpu/*.c cuda/*.c record/*.c ops/*.c grad/*.c graph/*.c io/*.c)
add_library(tide_runtime_parts STATIC ${sources} ${embedded})
target_include_directories(tide_runtime_parts SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tide_runtime_parts PRIVATE tide_headers)

include(dependencies.cmake)
tide_join(tide_runtime tide_runtime_parts)
tide_add_libraries(core tide tide_runtime)

# Builds the inner loops for one instruction set; cpu/isa.c chooses among the builds at start-up.
file(GLOB loop_sources CONFIGURE_DEPENDS cpu/loops/*.c)
function(add_loops isa)
  add_library(tide_${isa} OBJECT ${loop_sources})
  target_link_libraries(tide_${isa} PRIVATE tide_headers)
  target_compile_definitions(tide_${isa} PRIVATE TD_ISA=${isa})
  if(TIDE_SANITIZE)
    target_compile_definitions(tide_${isa} PRIVATE TD_SANITIZED)
  endif()
  target_compile_options(tide_${isa} PRIVATE -fopenmp-simd ${ARGN} $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
  set_target_properties(tide_${isa} PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)
  # GCC's -O3 unrolls every loop's tail, which doubles the code for no gain; what must be unrolled says so.
  target_compile_options(tide_${isa} PRIVATE
    "$<$<AND:$<C_COMPILER_ID:GNU>,$<NOT:$<CONFIG:Debug>>>:-O2;-ftree-vectorize;-fvect-cost-model=dynamic>")
  if(with_sleef)
    target_compile_definitions(tide_${isa} PRIVATE TD_SLEEF)
    target_include_directories(tide_${isa} SYSTEM PRIVATE ${SLEEF_INCLUDE_DIR})
  endif()
  target_sources(tide_runtime_parts PRIVATE $<TARGET_OBJECTS:tide_${isa}>)
endfunction()

include(cpu/isas.cmake)
foreach(isa IN LISTS isas)
  add_loops(${isa} ${${isa}_options})
  set_property(SOURCE cpu/isa.c APPEND PROPERTY COMPILE_DEFINITIONS TD_HAS_${isa})
endforeach()
