add_c_test(interrupts THREADED c/interrupts.c)
