if(TIDE_LUA)
  add_c_test(tracing LUA c/tracing.c)
  target_link_options(test_tracing PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
endif()
