/* Finding the name that someone most likely meant. */
#ifndef TL_SUGGEST_H
#define TL_SUGGEST_H

#include "core/status.h"

/* Start with `wanted` set and the rest zero. */
typedef struct tl_suggestion {
    const char *wanted, *best;
    int distance;
} tl_suggestion;

void tl_consider(tl_suggestion *suggestion, const char *candidate);
/* Reads "; did you mean 'x'?", or is empty when nothing came near. */
td_text tl_suggestion_text(const tl_suggestion *suggestion);

#endif
