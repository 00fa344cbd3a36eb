/* What every template needs: the parameters, turning an index into offsets, and moving packs. */

/* Asking for two blocks a multiprocessor stops the assembler from spilling a register to fit a further one. */
#define KERNEL_BOUNDS __launch_bounds__(TD_BLOCK_THREADS, 2)

struct Parameters {
    td_header header;
    char *data[OPERANDS];
    uint64_t constants[CONSTANTS];
    td_axis axes[RANK];
    int64_t strides[RANK][OPERANDS];
};

/* One element of each operand of the body. */
struct Elements {
#define X(n, Type, access) Type operand##n;
    INPUTS(X)
#undef X
#define X(n, Type, access) Type output##n;
    OUTPUTS(X)
#undef X
};

/* Where one position lies in each operand, in elements. What a kernel does not use, the compiler drops. */
struct Offsets {
    Offset of[OPERANDS];
};

template <typename Type> struct __align__(PACK * sizeof(Type)) Pack
{
    Type elements[PACK];
};

template <typename Type> TD_SCALAR Type constant(const Parameters &p, int number)
{
    const uint64_t word = p.constants[number];
    Type value;
    memcpy(&value, &word, sizeof value);
    return value;
}

TD_SCALAR Index smaller(Index a, Index b)
{
    return a < b ? a : b;
}

TD_SCALAR Offsets step_along(const Parameters &p, Offsets at, int axis, Index steps)
{
    UNROLLED
    for (int n = 0; n < OPERANDS; n++)
        at.of[n] += (Offset)steps * (Offset)p.strides[axis][n];
    return at;
}

/* Moves by an index that runs over axes [FIRST, END), the first fastest. */
template <int FIRST, int END> TD_SCALAR Offsets locate(const Parameters &p, Offsets at, Index index)
{
    UNROLLED
    for (int axis = FIRST; axis < END; axis++)
        at = step_along(p, at, axis, axis + 1 < END ? divide(index, p.axes[axis]) : index);
    return at;
}

/* The offsets of COUNT neighbours: a pack, or one element alone. */
template <int COUNT> struct Places {
    Offsets at[COUNT];
};

template <int COUNT> TD_SCALAR Places<COUNT> along_row(const Parameters &p, Offsets first)
{
    Places<COUNT> places;
    UNROLLED
    for (int j = 0; j < COUNT; j++)
        places.at[j] = step_along(p, first, 0, j);
    return places;
}

template <int COUNT> TD_SCALAR void load(const Parameters &p, const Places<COUNT> &places, Elements *e)
{
#define X(n, Type, access)                                                                                             \
    {                                                                                                                  \
        const Type *data = (const Type *)p.data[n];                                                                    \
        Pack<Type> pack;                                                                                               \
        if constexpr (access == TD_PACKED && COUNT > 1) {                                                              \
            pack = *(const Pack<Type> *)(data + places.at[0].of[n]);                                                   \
        } else {                                                                                                       \
            UNROLLED                                                                                                   \
            for (int j = 0; j < COUNT; j++)                                                                            \
                pack.elements[j] =                                                                                     \
                    access == TD_OFFSET ? (Type)places.at[j].of[n] : data[places.at[access == TD_SAME ? 0 : j].of[n]]; \
        }                                                                                                              \
        UNROLLED                                                                                                       \
        for (int j = 0; j < COUNT; j++)                                                                                \
            e[j].operand##n = pack.elements[j];                                                                        \
    }
    INPUTS(X)
#undef X
}

template <int COUNT> TD_SCALAR void store(const Parameters &p, const Places<COUNT> &places, const Elements *e)
{
#define X(n, Type, access)                                              \
    if constexpr (access == TD_PACKED && COUNT > 1) {                   \
        Pack<Type> pack;                                                \
        UNROLLED                                                        \
        for (int j = 0; j < COUNT; j++)                                 \
            pack.elements[j] = e[j].output##n;                          \
        *(Pack<Type> *)((Type *)p.data[n] + places.at[0].of[n]) = pack; \
    } else {                                                            \
        UNROLLED                                                        \
        for (int j = 0; j < COUNT; j++)                                 \
            ((Type *)p.data[n])[places.at[j].of[n]] = e[j].output##n;   \
    }
    OUTPUTS(X)
#undef X
}
