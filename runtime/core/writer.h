/* Text that grows. A write that finds no memory is remembered, so that the caller checks once, at the end. */
#ifndef TD_WRITER_H
#define TD_WRITER_H

#include "core/heap.h"

/* Start from {heap}. */
typedef struct td_writer {
    td_heap *heap;
    char *chars;
    size_t length, room;
    bool failed;
} td_writer;

void td_print(td_writer *writer, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Gives the string, which goes to td_free(), or NULL if memory ran out. */
char *td_finish_writing(td_writer *writer);

#endif
