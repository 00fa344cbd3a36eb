/* Vectors of one dtype's elements, written out where compilers do badly alone: widening, tails and choices. */
typedef T PER_DTYPE(elements) __attribute__((vector_size(VECTOR_BYTES)));
typedef PARTIAL PER_DTYPE(partials) __attribute__((vector_size(VECTOR_BYTES)));
typedef __typeof__(((PER_DTYPE(elements)){0} == (PER_DTYPE(elements)){0})[0]) PER_DTYPE(bits);

/* Without a branch: given `?:` twice over one condition, compilers make jumps and then cannot vectorise. */
INLINE T PER_DTYPE(choose)(bool take_b, T b, T a)
{
    union {
        T value;
        PER_DTYPE(bits) bits;
    } x = {a}, y = {b};
    x.bits ^= (PER_DTYPE(bits))((x.bits ^ y.bits) & -(PER_DTYPE(bits))take_b);
    return x.value;
}

/* How many elements make one vector of partial totals. */
#define TOTAL_STEP (VECTOR_BYTES / (IS_FLOAT ? sizeof(double) : sizeof(T)))

/* A vector of elements, with `filler` in place of the first `seen`. */
INLINE PER_DTYPE(elements) PER_DTYPE(load_elements)(const T *x, size_t seen, T filler)
{
    words loaded;
    memcpy(&loaded, x, VECTOR_BYTES);
    return (PER_DTYPE(elements))replace_start(loaded, seen * sizeof(T), (words)((PER_DTYPE(elements)){0} + filler));
}

#if IS_FLOAT
INLINE doubles PER_DTYPE(load_partials)(const T *x, size_t seen, double filler)
{
#ifdef IS_FLOAT64
    return PER_DTYPE(load_elements)(x, seen, filler);
#else
    return (doubles)replace_start((words)widen_floats(x), seen * sizeof(double), (words)((doubles){0} + filler));
#endif
}
#else
/* Narrow integers are only ever summed, so each wide lane takes the sum of those that lie within it. */
INLINE PER_DTYPE(partials) PER_DTYPE(load_partials)(const T *x, size_t seen, T filler)
{
    typedef __typeof__(__builtin_choose_expr(sizeof(PARTIAL) == 4, (uint32_t)0, (uint64_t)0)) Lane;
    typedef Lane Lanes __attribute__((vector_size(VECTOR_BYTES)));
    const Lane mask = (Lane)-1 >> (8 * (sizeof(Lane) - sizeof(T))), sign = LOWEST < 0 ? mask / 2 + 1 : 0;
    Lanes packed = (Lanes)PER_DTYPE(load_elements)(x, seen, filler), sums = {0};
    UNROLL
    for (size_t byte = 0; byte < sizeof(Lane); byte += sizeof(T))
        sums += ((packed >> (8 * byte) & mask) ^ sign) - sign;
    return (PER_DTYPE(partials))sums;
}
#endif

/* The place of the first element that equals `wanted`, or is NaN if that is. There must be one. */
static size_t PER_DTYPE(first_equal)(const T *x, size_t count, T wanted)
{
    enum { STEP = VECTOR_BYTES / sizeof(T) };
    for (size_t i = 0; count >= STEP; i += STEP) {
        i = i + STEP <= count ? i : count - STEP;
        PER_DTYPE(elements) some = PER_DTYPE(load_elements)(x + i, 0, 0), same = some;
        size_t byte = first_set_byte((words)((some == wanted) | (some != same)));
        if (byte < VECTOR_BYTES)
            return i + byte / sizeof(T);
    }
    size_t i = 0;
    while (x[i] != wanted && !(IS_FLOAT && isnan((double)x[i])))
        i++;
    return i;
}
