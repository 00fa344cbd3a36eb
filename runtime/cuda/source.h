/* Printing a kernel as CUDA C++. */
#ifndef TD_CUDA_SOURCE_H
#define TD_CUDA_SOURCE_H

#include "core/heap.h"
#include "cuda/launch.h"
#include "cuda/routine.h"

/* A string from td_malloc(), or NULL when memory has run out. It includes no header. */
char *td_print_source(const tide_context *ctx, const td_signature *signature);

char *td_print_routine(td_heap *heap, const td_routine *routine);

#endif
