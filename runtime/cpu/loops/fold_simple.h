/*
 * The loops of a fold whose state is one number. Runs are folded in the type Partial, and then into a State.
 * A float64 total also keeps what each addition rounds away, so that its error does not grow with the length.
 */
#define SIMPLE_FOLD(f, Partial, State, compensated, MERGE, start_value, contribution, merged)                \
    typedef Partial PASTE(f, _, partial);                                                                    \
    typedef State PASTE(f, _, state);                                                                        \
    typedef Partial PASTE(f, _, vector) __attribute__((vector_size(VECTOR_BYTES)));                          \
    INLINE Partial PASTE(f, _, lift)(T element)                                                              \
    {                                                                                                        \
        Partial x = (Partial)element;                                                                        \
        return (Partial)(contribution);                                                                      \
    }                                                                                                        \
    INLINE Partial PASTE(f, _, join)(Partial a, Partial b)                                                   \
    {                                                                                                        \
        return (Partial)MERGE(merged);                                                                       \
    }                                                                                                        \
    MERGE##_VECTORS(PASTE(f, _, join_vectors), PASTE(f, _, vector), merged) INLINE void PASTE(f, _, absorb)( \
        td_lanes lanes, size_t lane, State b)                                                                \
    {                                                                                                        \
        State a = FIELD(State, lanes, 0)[lane], total = (State)MERGE(merged);                                \
        FIELD(State, lanes, 0)[lane] = total;                                                                \
        if (compensated)                                                                                     \
            FIELD(double, lanes, 1)[lane] += lost_in_sum((double)a, (double)b, (double)total);               \
    }                                                                                                        \
    SIMPLE_RUN(f, PASTE(f, _, partial), PASTE(f, _, vector), PASTE(f, _, lift), PASTE(f, _, join),           \
               PASTE(f, _, join_vectors), MERGE##_LOAD, MERGE##_STEP, start_value, contribution)             \
    SIMPLE_LOOPS(f, PASTE(f, _, partial), PASTE(f, _, state), PASTE(f, _, lift), PASTE(f, _, join),          \
                 PASTE(f, _, absorb), compensated, start_value)

/* The two meanings of a row's last column. */
#define COMBINE(merged) (merged)
#define COMBINE_VECTORS(function, Vector, merged) \
    INLINE Vector function(Vector a, Vector b)    \
    {                                             \
        return merged;                            \
    }
#define COMBINE_LOAD PER_DTYPE(load_partials)
#define COMBINE_STEP TOTAL_STEP
#define CHOOSE(replaces) (IS_FLOAT ? PER_DTYPE(choose)(replaces, b, a) : (replaces) ? b : a)
/* Lane by lane, since C has no `?:` on vectors, and compilers find the machine's own maximum only in that. */
#define CHOOSE_VECTORS(function, Vector, replaces)                    \
    INLINE Vector function(Vector old, Vector offered)                \
    {                                                                 \
        T as[VECTOR_BYTES / sizeof(T)], bs[VECTOR_BYTES / sizeof(T)]; \
        memcpy(as, &old, sizeof as);                                  \
        memcpy(bs, &offered, sizeof bs);                              \
        TD_SIMD                                                       \
        for (size_t i = 0; i < VECTOR_BYTES / sizeof(T); i++) {       \
            T a = as[i], b = bs[i];                                   \
            as[i] = (replaces) ? b : a;                               \
        }                                                             \
        memcpy(&old, as, sizeof as);                                  \
        return old;                                                   \
    }
#define CHOOSE_LOAD PER_DTYPE(load_elements)
#define CHOOSE_STEP (VECTOR_BYTES / sizeof(T))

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
#define SIMPLE_RUN(f, Partial, Vector, lift, join, join_vectors, load, step, start_value, contribution)               \
    INLINE Vector PASTE(f, _, take)(Vector total, const T *elements, size_t seen)                                     \
    {                                                                                                                 \
        Vector x = load(elements, seen, start_value);                                                                 \
        return join_vectors(total, contribution);                                                                     \
    }                                                                                                                 \
    INLINE Partial PASTE(f, _, collapse)(Vector all)                                                                  \
    {                                                                                                                 \
        UNROLL                                                                                                        \
        for (size_t half = VECTOR_BYTES / 2; half >= sizeof(Partial); half /= 2)                                      \
            all = join_vectors(all, (Vector)bring_down((words)all, half));                                            \
        return all[0];                                                                                                \
    }                                                                                                                 \
    /* Folds STREAMS runs of a vector or more, `gap` apart, side by side. */                                          \
    static void PASTE(f, _, streams)(const T *x, size_t gap, size_t count, Partial *results)                          \
    {                                                                                                                 \
        const Vector start = (Vector){0} + (Partial)(start_value);                                                    \
        Vector totals[STREAMS] = {start, start, start, start};                                                        \
        size_t i = 0;                                                                                                 \
        for (; i + 2 * (step) <= count; i += 2 * (step)) {                                                            \
            UNROLL                                                                                                    \
            for (size_t s = 0; s < STREAMS; s++)                                                                      \
                totals[s] =                                                                                           \
                    PASTE(f, _, take)(PASTE(f, _, take)(totals[s], x + s * gap + i, 0), x + s * gap + i + (step), 0); \
        }                                                                                                             \
        for (; i < count; i += (step)) {                                                                              \
            size_t first = i + (step) <= count ? i : count - (step);                                                  \
            UNROLL                                                                                                    \
            for (size_t s = 0; s < STREAMS; s++)                                                                      \
                totals[s] = PASTE(f, _, take)(totals[s], x + s * gap + first, i - first);                             \
        }                                                                                                             \
        UNROLL                                                                                                        \
        for (size_t s = 0; s < STREAMS; s++)                                                                          \
            results[s] = PASTE(f, _, collapse)(totals[s]);                                                            \
    }                                                                                                                 \
    /* Folds a contiguous run, in four vectors at once so that no step waits for the one before. */                   \
    INLINE Partial PASTE(f, _, run)(const T *x, size_t count, bool streaming)                                         \
    {                                                                                                                 \
        Partial result = start_value;                                                                                 \
        if (count < (step)) {                                                                                         \
            for (size_t i = 0; i < count; i++)                                                                        \
                result = join(result, lift(x[i]));                                                                    \
            return result;                                                                                            \
        }                                                                                                             \
        Vector one = (Vector){0} + result, two = one, three = one, four = one;                                        \
        size_t i = 0;                                                                                                 \
        for (; i + 4 * (step) <= count; i += 4 * (step)) {                                                            \
            if (streaming)                                                                                            \
                fetch_ahead(x + i, 4 * (step) * sizeof(T));                                                           \
            one = PASTE(f, _, take)(one, x + i, 0);                                                                   \
            two = PASTE(f, _, take)(two, x + i + (step), 0);                                                          \
            three = PASTE(f, _, take)(three, x + i + 2 * (step), 0);                                                  \
            four = PASTE(f, _, take)(four, x + i + 3 * (step), 0);                                                    \
        }                                                                                                             \
        for (; i + (step) <= count; i += (step))                                                                      \
            one = PASTE(f, _, take)(one, x + i, 0);                                                                   \
        if (i < count)                                                                                                \
            two = PASTE(f, _, take)(two, x + count - (step), i + (step)-count);                                       \
        return PASTE(f, _, collapse)(join_vectors(join_vectors(three, four), join_vectors(one, two)));                \
    }

#define SIMPLE_LOOPS(f, Partial, State, lift, join, absorb, compensated, start_value)                               \
    static void PASTE(f, _, start)(td_lanes lanes, size_t count, int64_t position)                                  \
    {                                                                                                               \
        (void)position;                                                                                             \
        for (size_t i = 0; i < count; i++)                                                                          \
            FIELD(State, lanes, 0)[i] = start_value;                                                                \
        for (size_t i = 0; (compensated) && i < count; i++)                                                         \
            FIELD(double, lanes, 1)[i] = 0;                                                                         \
    }                                                                                                               \
    INLINE void PASTE(f, _, narrow)(td_lanes lanes, const td_block *block, const size_t width)                      \
    {                                                                                                               \
        const T *x = block->data;                                                                                   \
        size_t rows = block->rows;                                                                                  \
        TD_SIMD                                                                                                     \
        for (size_t r = 0; r < rows; r++) {                                                                         \
            Partial partial = lift(x[r * width]);                                                                   \
            UNROLL                                                                                                  \
            for (size_t c = 1; c < width; c++)                                                                      \
                partial = join(partial, lift(x[r * width + c]));                                                    \
            absorb(lanes, r, (State)partial);                                                                       \
        }                                                                                                           \
    }                                                                                                               \
    /* A row from each quarter of the block at a time; or when rows are too long for four to fit, each quarter of a \
     * row. */                                                                                                      \
    static void PASTE(f, _, across_streams)(td_lanes lanes, const td_block *block)                                  \
    {                                                                                                               \
        bool cut = block->width > TD_LONGEST_RUN / STREAMS;                                                         \
        size_t width = cut ? block->width / STREAMS : block->width, quarter = cut ? 0 : block->rows / STREAMS;      \
        size_t pieces = (compensated) ? (width + 511) / 512 : 1;                                                    \
        for (size_t r = 0; r < block->rows; r = r + 1 == quarter ? quarter * STREAMS : r + 1) {                     \
            const T *x = (const T *)block->data + r * block->row_stride;                                            \
            size_t apart = r < quarter ? quarter : 0, used = cut || apart > 0 ? STREAMS : 1;                        \
            for (size_t piece = 0, done = 0, end; piece < pieces; piece++, done = end) {                            \
                Partial results[STREAMS];                                                                           \
                end = pieces == 1 ? width : width * (piece + 1) / pieces;                                           \
                PASTE(f, _, streams)(x + done, cut ? width : apart * block->row_stride, end - done, results);       \
                for (size_t s = 0; s < used; s++)                                                                   \
                    absorb(lanes, r + s * apart, (State)results[s]);                                                \
            }                                                                                                       \
            for (size_t i = width * STREAMS; cut && i < block->width; i++)                                          \
                absorb(lanes, r, (State)lift(x[i]));                                                                \
        }                                                                                                           \
    }                                                                                                               \
    static void PASTE(f, _, across)(td_lanes lanes, const td_block *block)                                          \
    {                                                                                                               \
        if (fold_narrow(PASTE(f, _, narrow), sizeof(T), lanes, *block))                                             \
            return;                                                                                                 \
        const bool decides = IS_BOOL && sizeof(State) == 1; /* `any` and `all` stop at the first exception */       \
        if (!decides && block->streaming && block->width >= VECTOR_BYTES) {                                         \
            PASTE(f, _, across_streams)(lanes, block);                                                              \
            return;                                                                                                 \
        }                                                                                                           \
        for (size_t r = 0; r < block->rows; r++) {                                                                  \
            const T *x = (const T *)block->data + r * block->row_stride;                                            \
            for (size_t done = 0, count; done < block->width; done += count) {                                      \
                if (decides && FIELD(State, lanes, 0)[r] != (State)(start_value))                                   \
                    break;                                                                                          \
                size_t longest = (compensated) ? 512 : decides ? 1024 + done : block->width;                        \
                count = block->width - done < longest ? block->width - done : longest;                              \
                absorb(lanes, r, (State)PASTE(f, _, run)(x + done, count, block->streaming));                       \
            }                                                                                                       \
        }                                                                                                           \
    }                                                                                                               \
    static void PASTE(f, _, down)(td_lanes lanes, const td_block *block)                                            \
    {                                                                                                               \
        size_t width = block->width, quarter = block->rows / STREAMS, gap = quarter * block->row_stride;            \
        for (size_t r = 0; r < quarter; r++) {                                                                      \
            const T *x = (const T *)block->data + r * block->row_stride;                                            \
            TD_SIMD                                                                                                 \
            for (size_t c = 0; c < width; c++)                                                                      \
                absorb(lanes, c,                                                                                    \
                       (State)join(join(lift(x[c]), lift(x[c + gap])),                                              \
                                   join(lift(x[c + 2 * gap]), lift(x[c + 3 * gap]))));                              \
        }                                                                                                           \
        for (size_t r = quarter * STREAMS; r < block->rows; r++) {                                                  \
            const T *x = (const T *)block->data + r * block->row_stride;                                            \
            TD_SIMD                                                                                                 \
            for (size_t c = 0; c < width; c++)                                                                      \
                absorb(lanes, c, (State)lift(x[c]));                                                                \
        }                                                                                                           \
    }                                                                                                               \
    static void PASTE(f, _, merge)(td_lanes into, td_lanes from, size_t count, int64_t shift)                       \
    {                                                                                                               \
        (void)shift;                                                                                                \
        TD_SIMD                                                                                                     \
        for (size_t i = 0; i < count; i++) {                                                                        \
            absorb(into, i, FIELD(State, from, 0)[i]);                                                              \
            if (compensated)                                                                                        \
                FIELD(double, into, 1)[i] += FIELD(double, from, 1)[i];                                             \
        }                                                                                                           \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
