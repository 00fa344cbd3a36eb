#include "core/writer.h"

#include <stdarg.h>
#include <stdio.h>

static bool make_room(td_writer *writer, size_t more)
{
    size_t wanted = writer->length + more + 1;
    if (wanted <= writer->room)
        return true;
    char *grown = td_realloc(writer->heap, writer->chars, 2 * wanted);
    if (grown)
        *writer = (td_writer){writer->heap, grown, writer->length, 2 * wanted, false};
    return grown != NULL;
}

void td_print(td_writer *writer, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    writer->failed = writer->failed || length < 0 || !make_room(writer, (size_t)length);
    if (!writer->failed)
        writer->length += (size_t)vsnprintf(writer->chars + writer->length, (size_t)length + 1, format, again);
    va_end(again);
    va_end(arguments);
}

char *td_finish_writing(td_writer *writer)
{
    td_print(writer, "%s", "");
    if (!writer->failed)
        return writer->chars;
    td_free(writer->chars);
    return NULL;
}
