add_c_test(system THREADED c/system.c c/scratch.c)
