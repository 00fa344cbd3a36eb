# `cpack`, in the build folder, makes a Debian package of all that is installed.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME tide)
set(CPACK_PACKAGE_VERSION ${PROJECT_VERSION})
set(CPACK_PACKAGE_CONTACT "The Tide authors")
set(CPACK_PACKAGE_DESCRIPTION
    "Broadcasting, reductions, linear algebra, gradients and a fusing compiler, for\nthe CPU and CUDA. This package has the tide command, the Lua module, and the\nlibraries and headers for C and C++.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION math)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# dpkg-shlibdeps finds the libraries that are linked, but not those that are opened on first use.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "liblapack3 | liblapack.so.3")
get_target_property(definitions tide_runtime_parts COMPILE_DEFINITIONS)
if(definitions MATCHES "TD_LIBZIP=\"libzip\\.so\\.([0-9]+)")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libzip${CMAKE_MATCH_1} | libzip${CMAKE_MATCH_1}t64")
endif()
if(TARGET tide)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libedit2")
endif()
# The second line is for linking the static libraries.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "lua5.4, luajit, openmpi-bin, \
libsleef-dev, zlib1g-dev, libjansson-dev, libpng-dev, libjpeg-dev")

include(CPack)
