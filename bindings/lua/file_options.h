/* The options of the functions on files, which tl_collect_options() alone would refuse. */
#ifndef TL_FILE_OPTIONS_H
#define TL_FILE_OPTIONS_H

#include "call.h"

/* TL_OPTIONS has no `decimal`, so it takes the place of an option that these functions lack. */
#define TL_OPTION_decimal TL_OPTION_mode

/* What tl_dispatch() calls in place of tl_collect_options(); see bindings/CMakeLists.txt. */
tide_status tl_collect_file_options(tl_call *c);

#endif
