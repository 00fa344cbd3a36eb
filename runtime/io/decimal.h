/* Numbers as decimal text, exactly and whatever the locale. */
#ifndef TD_DECIMAL_H
#define TD_DECIMAL_H

#include "core/status.h"

enum { TD_LONGEST_NUMBER = 32 };

/* The double nearest to digits * 10^exponent. */
double td_decimal_value(uint64_t digits, int64_t exponent);
/* The same for more digits than that holds: those in a text, whose other characters are skipped. */
double td_long_decimal_value(const char *text, const char *end, int64_t exponent);
/* Writes a number in digits that read back as exactly it, with no zero byte after them. Gives their end. */
char *td_format_number(tide_scalar number, char *text);

#endif
