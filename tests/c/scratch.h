/* A folder for a test program's files. It is made on first use, and removed at exit if the tests left it empty. */
#ifndef SCRATCH_H
#define SCRATCH_H

#include "core/status.h"

/* The path of something in that folder. */
td_text scratch(const char *name);

#endif
