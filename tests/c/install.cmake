# .ci/install builds and runs these as a user would. They are compiled here too, for the warnings and for clang-tidy.
if(TIDE_LUA)
  add_library(tide_install_hosts OBJECT install/core.c install/lua.c)
  target_link_libraries(tide_install_hosts PRIVATE tide_lua)
endif()
