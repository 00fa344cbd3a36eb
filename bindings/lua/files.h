/* What loading and saving share. */
#ifndef TL_FILES_H
#define TL_FILES_H

#include "take.h"

/* The variant of an entry: where the bytes are. */
enum { TL_IN_FILE, TL_IN_MEMORY };

/* load(path) and decode(bytes, format) */
tide_status tl_load(tl_call *c);
/* save(path, value) and encode(value, format) */
tide_status tl_save(tl_call *c);

/* Takes the next argument as the name of a format. */
tide_status tl_take_format(tl_call *c, tide_format *format);
/* An option that is one character; leaves it alone when none was given. */
tide_status tl_option_character(tl_call *c, tl_option option, const char *what, char *character);

#endif
