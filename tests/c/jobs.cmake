add_c_test(jobs THREADED c/jobs.c c/engine.c)
