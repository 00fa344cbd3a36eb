/* A part of several templates: vectors of elements of type T. */
#define V PER_DTYPE(vector)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(T)))

typedef T V __attribute__((vector_size(VECTOR_BYTES)));

INLINE V PER_DTYPE(load)(const T *from)
{
    V v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void PER_DTYPE(store)(T *to, V v)
{
    memcpy(to, &v, sizeof v);
}

INLINE T PER_DTYPE(add_lanes)(V v)
{
    UNROLL
    for (size_t half = VECTOR_BYTES / 2; half >= sizeof(T); half /= 2)
        v += (V)bring_down((words)v, half);
    return v[0];
}
