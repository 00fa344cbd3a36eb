# What `cmake --install` copies. No installed file holds the prefix, so the tree may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(TIDE_MODULE_DIR lib/lua/5.4 CACHE STRING "Where the module for Lua 5.4 is installed, within the prefix")
set(TIDE_LUAJIT_MODULE_DIR lib/lua/5.1 CACHE STRING "Where the module for LuaJIT is installed, within the prefix")

if(TARGET tide)
  install(TARGETS tide)
  configure_file(cmake/tide.1.in tide.1 @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/tide.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
if(TARGET tide_module)
  install(TARGETS tide_module DESTINATION ${TIDE_MODULE_DIR} COMPONENT module)
endif()
if(TARGET tide_module_luajit)
  install(TARGETS tide_module_luajit DESTINATION ${TIDE_LUAJIT_MODULE_DIR} COMPONENT module)
endif()

# ---- For C and C++ ----

install(DIRECTORY runtime/include/ TYPE INCLUDE)
install(FILES bindings/lua/tide_lua.h TYPE INCLUDE)

get_property(dependencies GLOBAL PROPERTY TIDE_DEPENDENCY_FLAGS)
list(JOIN dependencies " " dependencies)
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

get_property(libraries GLOBAL PROPERTY TIDE_LIBRARIES)
foreach(name IN LISTS libraries)
  install(TARGETS tide_${name}_static tide_${name}_shared EXPORT Tide INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  get_target_property(file tide_${name}_static OUTPUT_NAME)
  string(REPLACE "_" "-" package ${file})
  configure_file(cmake/tide.pc.in ${package}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  if(WIN32)
    install(FILES ${PROJECT_BINARY_DIR}/lib/${file}.def TYPE LIB)
  endif()
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tide)
install(EXPORT Tide NAMESPACE Tide:: FILE TideTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(TideConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/TideConfig.cmake ${PROJECT_BINARY_DIR}/TideConfigVersion.cmake DESTINATION ${package_folder})

# ---- For editors and readers ----

set(data ${CMAKE_INSTALL_DATADIR}/tide)
install(DIRECTORY ${PROJECT_BINARY_DIR}/stubs DESTINATION ${data} OPTIONAL)
install(DIRECTORY scripts/experiments scripts/models DESTINATION ${data} FILES_MATCHING PATTERN *.lua
        PATTERN __pycache__ EXCLUDE)
set(manual ${CMAKE_INSTALL_DATAROOTDIR}/doc/tide)
install(DIRECTORY docs DESTINATION ${manual})
install(FILES README.md LICENSE DESTINATION ${manual})
install(FILES LICENSE DESTINATION ${manual} RENAME copyright) # where Debian looks for it
