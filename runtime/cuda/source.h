/* Printing a kernel as CUDA C++. */
#ifndef TD_CUDA_SOURCE_H
#define TD_CUDA_SOURCE_H

#include "cuda/launch.h"
#include "cuda/routine.h"

/* A string from malloc(), or NULL when memory has run out. It includes no header. */
char *td_print_source(const td_signature *signature);

char *td_print_routine(const td_routine *routine);

#endif
