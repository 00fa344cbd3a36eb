add_c_test(loops c/loops.c c/loops_maps.c c/loops_folds.c c/loops_products.c)
