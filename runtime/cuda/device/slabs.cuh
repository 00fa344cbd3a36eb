/* A tile of a product, summed from slabs of its operands in shared memory. */
template <bool FIRST, typename A, typename B> struct Either {
    typedef A Type;
};
template <typename A, typename B> struct Either<false, A, B> {
    typedef B Type;
};

constexpr bool FLOATS = DTYPE >= dtype_float16;
/* Integers are summed unsigned, where they wrap. */
typedef Either<FLOATS, Either<sizeof(T) == 8, double, float>::Type,
               Either<sizeof(T) == 8, uint64_t, uint32_t>::Type>::Type Sum;

TD_SCALAR Sum add_product(Sum total, Sum a, Sum b)
{
    if constexpr (!FLOATS)
        return total + a * b;
    else if constexpr (sizeof(Sum) == 4)
        return (Sum)fmaf((float)a, (float)b, (float)total);
    else
        return (Sum)fma((double)a, (double)b, (double)total);
}

/* The threads are a square, and each has SHARE by SHARE elements of the tile, SIDE apart. */
constexpr int SIDE = 16, SHARE = TD_PRODUCT_TILE / SIDE, STEP = 16;
typedef Sum Slab[STEP][TD_PRODUCT_TILE + 1];

TD_SCALAR void add_slabs(Sum (&totals)[SHARE][SHARE], const Slab &a, const Slab &b, int row, int column)
{
    _Pragma("unroll 4") for (int k = 0; k < STEP; k++)
    {
        UNROLLED
        for (int i = 0; i < SHARE * SHARE; i++) {
            Sum &total = totals[i / SHARE][i % SHARE];
            total = add_product(total, a[k][row + i / SHARE * SIDE], b[k][column + i % SHARE * SIDE]);
        }
    }
}
