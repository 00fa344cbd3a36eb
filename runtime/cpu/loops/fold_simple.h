/*
 * The loops of a fold whose state is one number. Runs are folded in the type Partial, and then into a State.
 * A float64 total also keeps what each addition rounds away, so that its error does not grow with the length.
 */
#define SIMPLE_FOLD(f, Partial, State, compensated, start_value, contribution, merged)              \
    typedef Partial PASTE(f, _, partial);                                                           \
    typedef State PASTE(f, _, state);                                                               \
    INLINE Partial PASTE(f, _, lift)(T element)                                                     \
    {                                                                                               \
        Partial x = (Partial)element;                                                               \
        return (Partial)(contribution);                                                             \
    }                                                                                               \
    INLINE Partial PASTE(f, _, join)(Partial a, Partial b)                                          \
    {                                                                                               \
        return (Partial)(merged);                                                                   \
    }                                                                                               \
    INLINE void PASTE(f, _, absorb)(td_lanes lanes, size_t lane, State b)                           \
    {                                                                                               \
        State a = FIELD(State, lanes, 0)[lane], total = (State)(merged);                            \
        FIELD(State, lanes, 0)[lane] = total;                                                       \
        if (compensated)                                                                            \
            FIELD(double, lanes, 1)[lane] += lost_in_sum((double)a, (double)b, (double)total);      \
    }                                                                                               \
    SIMPLE_LOOPS(f, PASTE(f, _, partial), PASTE(f, _, state), PASTE(f, _, lift), PASTE(f, _, join), \
                 PASTE(f, _, absorb), compensated, start_value)

INLINE double lost_in_sum(double a, double b, double total)
{
    double b_taken = total - a;
    return (a - (total - b_taken)) + (b - b_taken);
}

static void add_back_lost(td_lanes lanes, size_t count)
{
    double *total = FIELD(double, lanes, 0), *lost = FIELD(double, lanes, 1);
    TD_SIMD
    for (size_t i = 0; i < count; i++)
        total[i] += lost[i] - lost[i] == 0 ? lost[i] : 0; /* beside an infinity it is NaN */
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and functions */
#define SIMPLE_LOOPS(f, Partial, State, lift, join, absorb, compensated, start_value)                        \
    static void PASTE(f, _, start)(td_lanes lanes, size_t count, int64_t position)                           \
    {                                                                                                        \
        (void)position;                                                                                      \
        for (size_t i = 0; i < count; i++)                                                                   \
            FIELD(State, lanes, 0)[i] = start_value;                                                         \
        for (size_t i = 0; (compensated) && i < count; i++)                                                  \
            FIELD(double, lanes, 1)[i] = 0;                                                                  \
    }                                                                                                        \
    static Partial PASTE(f, _, run)(const T *x, size_t count, bool streaming)                                \
    {                                                                                                        \
        enum { ONE = VECTOR_BYTES / sizeof(Partial), FOUR = 4 * ONE };                                       \
        Partial four[FOUR], one[ONE], result = start_value;                                                  \
        size_t i = 0;                                                                                        \
        TD_SIMD                                                                                              \
        for (size_t j = 0; j < FOUR; j++)                                                                    \
            four[j] = start_value;                                                                           \
        for (; i + FOUR <= count; i += FOUR) {                                                               \
            if (streaming)                                                                                   \
                fetch_ahead(x + i, FOUR * sizeof(T));                                                        \
            TD_SIMD                                                                                          \
            for (size_t j = 0; j < FOUR; j++)                                                                \
                four[j] = join(four[j], lift(x[i + j]));                                                     \
        }                                                                                                    \
        TD_SIMD                                                                                              \
        for (size_t j = 0; j < ONE; j++)                                                                     \
            one[j] = join(join(four[j], four[j + ONE]), join(four[j + FOUR / 2], four[j + FOUR / 2 + ONE])); \
        for (; i + ONE <= count; i += ONE) {                                                                 \
            TD_SIMD                                                                                          \
            for (size_t j = 0; j < ONE; j++)                                                                 \
                one[j] = join(one[j], lift(x[i + j]));                                                       \
        }                                                                                                    \
        for (; i < count; i++)                                                                               \
            result = join(result, lift(x[i]));                                                               \
        _Pragma("GCC unroll 6") for (size_t half = ONE / 2; half > 0; half /= 2)                             \
        {                                                                                                    \
            TD_SIMD                                                                                          \
            for (size_t j = 0; j < half; j++)                                                                \
                one[j] = join(one[j], one[j + half]);                                                        \
        }                                                                                                    \
        return join(one[0], result);                                                                         \
    }                                                                                                        \
    INLINE void PASTE(f, _, narrow)(td_lanes lanes, const td_block *block, const size_t width)               \
    {                                                                                                        \
        const T *x = block->data;                                                                            \
        size_t rows = block->rows;                                                                           \
        TD_SIMD                                                                                              \
        for (size_t r = 0; r < rows; r++) {                                                                  \
            Partial partial = lift(x[r * width]);                                                            \
            for (size_t c = 1; c < width; c++)                                                               \
                partial = join(partial, lift(x[r * width + c]));                                             \
            absorb(lanes, r, (State)partial);                                                                \
        }                                                                                                    \
    }                                                                                                        \
    static void PASTE(f, _, across)(td_lanes lanes, const td_block *block)                                   \
    {                                                                                                        \
        RETURN_IF_NARROW(PASTE(f, _, narrow), lanes, block)                                                  \
        const size_t longest = (compensated) ? 512 : block->width;                                           \
        for (size_t r = 0; r < block->rows; r++) {                                                           \
            const T *x = (const T *)block->data + r * block->row_stride;                                     \
            for (size_t done = 0; done < block->width; done += longest) {                                    \
                size_t count = block->width - done < longest ? block->width - done : longest;                \
                absorb(lanes, r, (State)PASTE(f, _, run)(x + done, count, block->streaming));                \
            }                                                                                                \
        }                                                                                                    \
    }                                                                                                        \
    static void PASTE(f, _, down)(td_lanes lanes, const td_block *block)                                     \
    {                                                                                                        \
        size_t width = block->width, quarter = block->rows / STREAMS, gap = quarter * block->row_stride;     \
        for (size_t r = 0; r < quarter; r++) {                                                               \
            const T *x = (const T *)block->data + r * block->row_stride;                                     \
            TD_SIMD                                                                                          \
            for (size_t c = 0; c < width; c++)                                                               \
                absorb(lanes, c,                                                                             \
                       (State)join(join(lift(x[c]), lift(x[c + gap])),                                       \
                                   join(lift(x[c + 2 * gap]), lift(x[c + 3 * gap]))));                       \
        }                                                                                                    \
        for (size_t r = quarter * STREAMS; r < block->rows; r++) {                                           \
            const T *x = (const T *)block->data + r * block->row_stride;                                     \
            TD_SIMD                                                                                          \
            for (size_t c = 0; c < width; c++)                                                               \
                absorb(lanes, c, (State)lift(x[c]));                                                         \
        }                                                                                                    \
    }                                                                                                        \
    static void PASTE(f, _, merge)(td_lanes into, td_lanes from, size_t count, int64_t shift)                \
    {                                                                                                        \
        (void)shift;                                                                                         \
        TD_SIMD                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                                 \
            absorb(into, i, FIELD(State, from, 0)[i]);                                                       \
            if (compensated)                                                                                 \
                FIELD(double, into, 1)[i] += FIELD(double, from, 1)[i];                                      \
        }                                                                                                    \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
