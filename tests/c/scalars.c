/* The scalar functions that ops are made of. */
#include "check.h"
#include "kernel/scalar_math.h"

/* The known answers published with Random123. Its first word is the low one here. */
static void threefry_gives_the_published_answers(tide_context *ctx)
{
    (void)ctx;
    CHECK(td_threefry(0, 0) == 0x99ba4efe6b200159u);
    CHECK(td_threefry(UINT64_MAX, UINT64_MAX) == 0xbb002be71cb996fcu);
    CHECK(td_threefry(0x85a308d3243f6a88u, 0x0370734413198a2eu) == 0x483df7a0c4923a9cu);
}

static void scaled_bits_cover_their_span_and_carry(tide_context *ctx)
{
    (void)ctx;
    CHECK(td_scale_bits(0, 0, 6) == 0 && td_scale_bits(UINT64_MAX, UINT64_MAX, 6) == 5);
    /* 0x5555... followed by more than another third is past one third. */
    CHECK(td_scale_bits(UINT64_MAX / 3, UINT64_MAX / 3, 3) == 0 &&
          td_scale_bits(UINT64_MAX / 3, UINT64_MAX / 3 + 1, 3) == 1);
}

typedef struct format {
    int fraction_bits, bias;
    float (*widen)(uint16_t);
    uint16_t (*narrow)(float);
} format;

static double value_of(const format *f, int bits)
{
    int exponent = bits >> f->fraction_bits, one = 1 << f->fraction_bits;
    return ldexp(bits % one + (exponent > 0 ? one : 0), (exponent > 0 ? exponent : 1) - f->bias - f->fraction_bits);
}

static void check_every_value(const format *f)
{
    int infinity = (2 * f->bias + 1) << f->fraction_bits;
    for (int bits = 0; bits < infinity; bits++) {
        double value = value_of(f, bits), tie = (value + value_of(f, bits + 1)) / 2;
        CHECK(f->widen((uint16_t)bits) == value && f->widen((uint16_t)(bits | 0x8000)) == -value);
        CHECK(f->narrow((float)value) == bits && f->narrow((float)tie) == bits + bits % 2);
        CHECK(f->narrow(td_narrow_to_odd(nextafter(tie, 0))) == bits);
        CHECK(f->narrow(td_narrow_to_odd(nextafter(tie, INFINITY))) == bits + 1);
    }
    CHECK(isinf(f->widen((uint16_t)infinity)) && f->narrow(INFINITY) == infinity && isnan(f->widen(f->narrow(NAN))));
}

static void every_16_bit_float_converts_exactly_and_rounds_once_to_even(tide_context *ctx)
{
    (void)ctx;
    check_every_value(&(format){10, 15, td_from_float16, td_to_float16});
    check_every_value(&(format){7, 127, td_from_bfloat16, td_to_bfloat16});
}

const test scalar_tests[] = {TEST(threefry_gives_the_published_answers),
                             TEST(scaled_bits_cover_their_span_and_carry),
                             TEST(every_16_bit_float_converts_exactly_and_rounds_once_to_even),
                             {0}};
