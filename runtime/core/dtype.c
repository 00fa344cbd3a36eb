#include "core/dtype.h"

#include <float.h>
#include <inttypes.h>

#include "core/half.h"

static const struct {
    const char *name;
    int64_t lowest, highest; /* integers */
    double largest;          /* floats */
    int precision;
} TRAITS[TD_DTYPES] = {
    [TIDE_BOOL] = {"bool", .highest = 1},
    [TIDE_UINT8] = {"uint8", .highest = UINT8_MAX},
    [TIDE_INT8] = {"int8", .lowest = INT8_MIN, .highest = INT8_MAX},
    [TIDE_INT16] = {"int16", .lowest = INT16_MIN, .highest = INT16_MAX},
    [TIDE_INT32] = {"int32", .lowest = INT32_MIN, .highest = INT32_MAX},
    [TIDE_INT64] = {"int64", .lowest = INT64_MIN, .highest = INT64_MAX},
    [TIDE_FLOAT16] = {"float16", .largest = 65504, .precision = 11},
    [TIDE_BFLOAT16] = {"bfloat16", .largest = 0x1.fep127, .precision = 8},
    [TIDE_FLOAT32] = {"float32", .largest = FLT_MAX, .precision = FLT_MANT_DIG},
    [TIDE_FLOAT64] = {"float64", .largest = DBL_MAX, .precision = DBL_MANT_DIG},
};

/* One element of any dtype. Copying through it lets a caller's element be unaligned. */
typedef union any_element {
    uint8_t u8;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint16_t half;
    float f32;
    double f64;
} any_element;

static bool is_dtype(tide_dtype dtype)
{
    return dtype >= TIDE_BOOL && dtype <= TIDE_FLOAT64;
}

const char *tide_dtype_name(tide_dtype dtype)
{
    return is_dtype(dtype) ? TRAITS[dtype].name : NULL;
}

size_t tide_dtype_size(tide_dtype dtype)
{
    return is_dtype(dtype) ? (size_t)td_dtype_bytes(dtype) : 0;
}

tide_kind tide_dtype_kind(tide_dtype dtype)
{
    return td_kind(dtype);
}

tide_scalar tide_dtype_largest(tide_dtype dtype)
{
    if (!is_dtype(dtype))
        return td_integer(0);
    return td_is_float(dtype) ? td_real(TRAITS[dtype].largest)
                              : (tide_scalar){.kind = td_kind(dtype), .integer = TRAITS[dtype].highest};
}

int td_dtype_precision(tide_dtype dtype)
{
    return TRAITS[dtype].precision;
}

tide_dtype td_promote(tide_dtype a, tide_dtype b)
{
    tide_dtype low = a < b ? a : b, high = a < b ? b : a;
    /* The enum is in order of promotion, but for two pairs in which neither holds the other. */
    if (low == TIDE_UINT8 && high == TIDE_INT8)
        return TIDE_INT16;
    if (low == TIDE_FLOAT16 && high == TIDE_BFLOAT16)
        return TIDE_FLOAT32;
    return high;
}

tide_status td_choose_dtype(tide_context *ctx, tide_dtype *dtype, tide_dtype usual)
{
    if (*dtype == TIDE_AUTO)
        *dtype = usual;
    else if (!is_dtype(*dtype))
        return td_fail(ctx, TIDE_BAD_DTYPE, "%d is not a dtype", (int)*dtype);
    return TIDE_OK;
}

bool td_as_integer(tide_scalar value, int64_t *integer)
{
    if (value.kind == TIDE_KIND_FLOAT &&
        !(value.real >= -0x1p63 && value.real < 0x1p63 && value.real == floor(value.real)))
        return false;
    *integer = value.kind == TIDE_KIND_FLOAT ? (int64_t)value.real : value.integer;
    return true;
}

bool td_holds(tide_dtype dtype, tide_scalar value)
{
    int64_t integer;
    return td_kind(dtype) != TIDE_KIND_INTEGER ||
           (td_as_integer(value, &integer) && integer >= TRAITS[dtype].lowest && integer <= TRAITS[dtype].highest);
}

tide_status td_require_holds(tide_context *ctx, tide_dtype dtype, tide_scalar value)
{
    if (td_holds(dtype, value))
        return TIDE_OK;
    if (value.kind == TIDE_KIND_FLOAT)
        return td_fail(ctx, TIDE_BAD_DTYPE, "%s cannot hold %.14g", TRAITS[dtype].name, value.real);
    return td_fail(ctx, TIDE_BAD_DTYPE, "%s cannot hold %" PRId64, TRAITS[dtype].name, value.integer);
}

tide_status td_require_counts(tide_context *ctx, tide_dtype dtype, int64_t low, int64_t high)
{
    int64_t exact = (int64_t)1 << TRAITS[dtype].precision;
    if (td_is_float(dtype) ? low < -exact || high > exact : low < TRAITS[dtype].lowest || high > TRAITS[dtype].highest)
        return td_fail(ctx, TIDE_BAD_DTYPE, "%s cannot hold every integer from %" PRId64 " to %" PRId64,
                       TRAITS[dtype].name, low, high);
    return TIDE_OK;
}

void td_encode(tide_scalar value, tide_dtype dtype, void *element)
{
    double real = td_as_real(value);
    int64_t integer = 0;
    if (td_kind(dtype) == TIDE_KIND_INTEGER)
        td_as_integer(value, &integer);
    any_element e = {0};
    switch (dtype) {
    case TIDE_AUTO:
    case TIDE_BOOL:
        e.u8 = real != 0;
        break;
    case TIDE_UINT8:
    case TIDE_INT8:
        e.u8 = (uint8_t)integer;
        break;
    case TIDE_INT16:
        e.i16 = (int16_t)integer;
        break;
    case TIDE_INT32:
        e.i32 = (int32_t)integer;
        break;
    case TIDE_INT64:
        e.i64 = integer;
        break;
    case TIDE_FLOAT16:
        e.half = td_to_float16(td_narrow_to_odd(real));
        break;
    case TIDE_BFLOAT16:
        e.half = td_to_bfloat16(td_narrow_to_odd(real));
        break;
    case TIDE_FLOAT32:
        e.f32 = value.kind == TIDE_KIND_FLOAT ? (float)real : (float)value.integer;
        break;
    case TIDE_FLOAT64:
        e.f64 = real;
        break;
    }
    memcpy(element, &e, (size_t)td_dtype_bytes(dtype));
}

tide_status tide_encode_scalar(tide_context *ctx, tide_scalar value, tide_dtype dtype, void *element)
{
    TD_TRY(td_choose_dtype(ctx, &dtype, tide_get_default_dtype(ctx)));
    TD_TRY(td_require_holds(ctx, dtype, value));
    td_encode(value, dtype, element);
    return TIDE_OK;
}

tide_scalar tide_decode_scalar(tide_dtype dtype, const void *element)
{
    any_element e = {0};
    memcpy(&e, element, tide_dtype_size(dtype));
    switch (dtype) {
    case TIDE_UINT8:
        return td_integer(e.u8);
    case TIDE_INT8:
        return td_integer(e.i8);
    case TIDE_INT16:
        return td_integer(e.i16);
    case TIDE_INT32:
        return td_integer(e.i32);
    case TIDE_INT64:
        return td_integer(e.i64);
    case TIDE_FLOAT16:
        return td_real(td_from_float16(e.half));
    case TIDE_BFLOAT16:
        return td_real(td_from_bfloat16(e.half));
    case TIDE_FLOAT32:
        return td_real(e.f32);
    case TIDE_FLOAT64:
        return td_real(e.f64);
    default:
        return (tide_scalar){.kind = TIDE_KIND_BOOL, .integer = e.u8 != 0};
    }
}

tide_scalar td_round_to(tide_dtype dtype, tide_scalar value)
{
    any_element e;
    td_encode(value, dtype, &e);
    return tide_decode_scalar(dtype, &e);
}
