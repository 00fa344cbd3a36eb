/* The loops of a fold that finds a position. Field 0 is the position and field 1 the element; `best` finds the element.
 */
#define POSITION_FOLD(f, start_value, best, b_beats_a) \
    INLINE bool PASTE(f, _, beats)(T b, T a)           \
    {                                                  \
        return b_beats_a;                              \
    }                                                  \
    POSITION_LOOPS(f, PASTE(f, _, beats), PASTE(best, _, run), start_value)

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are functions */
#define POSITION_LOOPS(f, beats, find_best, start_value)                                                      \
    static void PASTE(f, _, start)(td_lanes lanes, size_t count, int64_t position)                            \
    {                                                                                                         \
        for (size_t i = 0; i < count; i++) {                                                                  \
            FIELD(int64_t, lanes, 0)[i] = position;                                                           \
            FIELD(T, lanes, 1)[i] = start_value;                                                              \
        }                                                                                                     \
    }                                                                                                         \
    /* Offers a lane `count` elements, `gap` apart in memory and `step` apart in position. */                 \
    INLINE void PASTE(f, _, offer)(td_lanes lanes, size_t lane, const T *x, const size_t count, size_t gap,   \
                                   int64_t position, int64_t step)                                            \
    {                                                                                                         \
        T best = FIELD(T, lanes, 1)[lane];                                                                    \
        PER_DTYPE(bits) winner = -1; /* as narrow as the elements, to fill the vectors alike */               \
        UNROLL                                                                                                \
        for (size_t i = 0; i < count; i++) {                                                                  \
            T element = x[i * gap];                                                                           \
            bool wins = beats(element, best);                                                                 \
            winner ^= (PER_DTYPE(bits))((winner ^ (PER_DTYPE(bits))i) & -(PER_DTYPE(bits))wins);              \
            best = PER_DTYPE(choose)(wins, element, best);                                                    \
        }                                                                                                     \
        int64_t old = FIELD(int64_t, lanes, 0)[lane],                                                         \
                place = position + (int64_t)((uint64_t)(uint32_t)winner * (uint32_t)step);                    \
        FIELD(T, lanes, 1)[lane] = best;                                                                      \
        FIELD(int64_t, lanes, 0)[lane] = old ^ ((old ^ place) & -(int64_t)(winner >= 0));                     \
    }                                                                                                         \
    INLINE void PASTE(f, _, narrow)(td_lanes lanes, const td_block *block, const size_t width)                \
    {                                                                                                         \
        const td_block b = *block;                                                                            \
        TD_SIMD                                                                                               \
        for (size_t r = 0; r < b.rows; r++)                                                                   \
            PASTE(f, _, offer)(lanes, r, (const T *)b.data + r * width, width, 1, b.position, 1);             \
    }                                                                                                         \
    /* Finds the best element piece by piece, and then looks for its place in the one piece that holds it. */ \
    static void PASTE(f, _, across)(td_lanes lanes, const td_block *block)                                    \
    {                                                                                                         \
        enum { PIECE = 2048 / sizeof(T) };                                                                    \
        if (fold_narrow(PASTE(f, _, narrow), sizeof(T), lanes, *block))                                       \
            return;                                                                                           \
        size_t width = block->width;                                                                          \
        for (size_t r = 0; r < block->rows; r++) {                                                            \
            const T *x = (const T *)block->data + r * block->row_stride;                                      \
            T best = FIELD(T, lanes, 1)[r];                                                                   \
            size_t winner = width;                                                                            \
            for (size_t done = 0; done < width; done += PIECE) {                                              \
                T found = find_best(x + done, width - done < PIECE ? width - done : PIECE, block->streaming); \
                winner = beats(found, best) ? done : winner;                                                  \
                best = beats(found, best) ? found : best;                                                     \
            }                                                                                                 \
            if (winner == width)                                                                              \
                continue;                                                                                     \
            FIELD(T, lanes, 1)[r] = best;                                                                     \
            winner += PER_DTYPE(first_equal)(x + winner, width - winner, best);                               \
            FIELD(int64_t, lanes, 0)[r] = block->position + (int64_t)winner;                                  \
        }                                                                                                     \
    }                                                                                                         \
    INLINE void PASTE(f, _, rows)(td_lanes lanes, td_block b, size_t r, const size_t count)                   \
    {                                                                                                         \
        TD_SIMD                                                                                               \
        for (size_t c = 0; c < b.width; c++)                                                                  \
            PASTE(f, _, offer)                                                                                \
        (lanes, c, (const T *)b.data + r * b.row_stride + c, count, b.row_stride,                             \
         b.position + (int64_t)r * b.row_step, b.row_step);                                                   \
    }                                                                                                         \
    static void PASTE(f, _, down)(td_lanes lanes, const td_block *block)                                      \
    {                                                                                                         \
        size_t r = 0;                                                                                         \
        for (; r + STREAMS <= block->rows; r += STREAMS)                                                      \
            PASTE(f, _, rows)(lanes, *block, r, STREAMS);                                                     \
        for (; r < block->rows; r++)                                                                          \
            PASTE(f, _, rows)(lanes, *block, r, 1);                                                           \
    }                                                                                                         \
    static void PASTE(f, _, merge)(td_lanes into, td_lanes from, size_t count, int64_t shift)                 \
    {                                                                                                         \
        for (size_t i = 0; i < count; i++) {                                                                  \
            T own = FIELD(T, into, 1)[i], other = FIELD(T, from, 1)[i];                                       \
            int64_t place = FIELD(int64_t, from, 0)[i] + shift;                                               \
            if (beats(other, own) || (!beats(own, other) && place < FIELD(int64_t, into, 0)[i])) {            \
                FIELD(T, into, 1)[i] = other;                                                                 \
                FIELD(int64_t, into, 0)[i] = place;                                                           \
            }                                                                                                 \
        }                                                                                                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
