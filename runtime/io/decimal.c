/* The locale decides only what the decimal point is, so text that has none is safe with strtod() and printf(). */
#include "io/decimal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"

/* No halfway point between doubles has more significant digits than DECIDING_DIGITS. */
enum { DECIDING_DIGITS = 768, ROUND_TRIP_DIGITS = 17, SURE_DIGITS = 15 };

static const double TENS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                              1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

#ifdef __SIZEOF_INT128__
enum { MOST_FIVES = 27 }; /* that 63 bits hold */

static uint64_t five_to_the(int64_t count)
{
    uint64_t power = 1;
    for (uint64_t square = 5; count > 0; count >>= 1, square *= square)
        power *= count & 1 ? square : 1;
    return power;
}

/* 10^n is 5^n * 2^n. The quotient has 62 bits or more, and its last records any remainder, so it rounds rightly. */
static double divide_exactly(uint64_t digits, int64_t places)
{
    uint64_t fives = five_to_the(places);
    int shift = __builtin_clzll(digits) + 62 - __builtin_clzll(fives);
    unsigned __int128 scaled = (unsigned __int128)digits << shift;
    uint64_t quotient = (uint64_t)(scaled / fives), bits = (uint64_t)(1023 - shift - places) << 52;
    double scale;
    memcpy(&scale, &bits, sizeof scale);
    return (double)(int64_t)(quotient | ((uint64_t)scaled != quotient * fives)) * scale;
}
#endif

double td_decimal_value(uint64_t digits, int64_t exponent)
{
    if (exponent == 0 || digits == 0)
        return (double)digits;
    /* When both operands are exact, one operation rounds once. */
    if (digits <= (uint64_t)1 << 53 && exponent > -TD_COUNT(TENS) && exponent < TD_COUNT(TENS))
        return exponent < 0 ? (double)digits / TENS[-exponent] : (double)digits * TENS[exponent];
#ifdef __SIZEOF_INT128__
    if (exponent < 0 && exponent >= -MOST_FIVES)
        return divide_exactly(digits, -exponent);
#endif
    char text[2 * TD_LONGEST_NUMBER];
    (void)snprintf(text, sizeof text, "%" PRIu64 "e%" PRId64, digits, exponent);
    return strtod(text, NULL);
}

double td_long_decimal_value(const char *text, const char *end, int64_t exponent)
{
    char digits[DECIDING_DIGITS + TD_LONGEST_NUMBER];
    int count = 0;
    bool more = false;
    for (; text < end; text++) {
        if (*text < '0' || *text > '9' || (*text == '0' && count == 0))
            continue;
        if (count < DECIDING_DIGITS) {
            digits[count++] = *text;
        } else {
            more |= *text != '0';
            exponent++;
        }
    }
    (void)snprintf(digits + count, TD_LONGEST_NUMBER, "%de%" PRId64, more, exponent - 1);
    return strtod(digits, NULL);
}

static char *put_digits(uint64_t digits, char *text)
{
    int count = 1;
    for (uint64_t rest = digits; rest >= 10; rest /= 10)
        count++;
    for (int i = count; i-- > 0; digits /= 10)
        text[i] = (char)('0' + digits % 10);
    return text + count;
}

/* Finds digits * 10^exponent that reads back as `value` > 0: in 15 digits or 16 if they do, and otherwise in 17. */
static uint64_t find_digits(double value, int *exponent)
{
    char text[2 * TD_LONGEST_NUMBER], *at = text;
    (void)snprintf(text, sizeof text, "%.*e", ROUND_TRIP_DIGITS - 1, value);
    uint64_t all = 0;
    for (; *at != 'e'; at++)
        all = *at >= '0' && *at <= '9' ? all * 10 + (uint64_t)(*at - '0') : all;
    int last = (int)strtol(at + 1, NULL, 10) - (ROUND_TRIP_DIGITS - 1);
    for (int dropped = ROUND_TRIP_DIGITS - SURE_DIGITS; dropped > 0; dropped--) {
        uint64_t unit = (uint64_t)TENS[dropped], fewer = (all + unit / 2) / unit;
        *exponent = last + dropped;
        if (td_decimal_value(fewer, *exponent) == value)
            return fewer;
    }
    *exponent = last;
    return all;
}

/* As Python lays a float out: 0.001, 12.5, 1e-07. */
static char *put_real(double value, char *text)
{
    int exponent;
    uint64_t digits = find_digits(value, &exponent);
    for (; digits % 10 == 0; digits /= 10)
        exponent++;
    char figures[TD_LONGEST_NUMBER];
    int count = (int)(put_digits(digits, figures) - figures), whole = count + exponent;
    bool scientific = whole < -3 || exponent >= 0;
    int point = scientific ? 1 : whole;
    for (int place = (int)td_min(point - 1, 0); place < count; place++) {
        if (place == point)
            *text++ = '.';
        *text++ = place < 0 ? '0' : figures[place];
    }
    if (!scientific)
        return text;
    *text++ = 'e';
    *text++ = whole < 1 ? '-' : '+';
    if (abs(whole - 1) < 10)
        *text++ = '0';
    return put_digits((uint64_t)abs(whole - 1), text);
}

char *td_format_number(tide_scalar number, char *text)
{
    bool is_float = number.kind == TIDE_KIND_FLOAT;
    if (is_float ? signbit(number.real) && !isnan(number.real) : number.integer < 0)
        *text++ = '-';
    if (!is_float)
        return put_digits(number.integer < 0 ? -(uint64_t)number.integer : (uint64_t)number.integer, text);
    double size = fabs(number.real);
    if (!isfinite(size)) {
        memcpy(text, isnan(size) ? "nan" : "inf", 3); /* NOLINT(bugprone-not-null-terminated-result) */
        return text + 3;
    }
    return size < 0x1p63 && size == floor(size) ? put_digits((uint64_t)size, text) : put_real(size, text);
}
