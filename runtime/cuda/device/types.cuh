/* What the shared headers would get from the C library. */
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;

#define INFINITY __uint_as_float(0x7f800000u)
#define NAN __uint_as_float(0x7fc00000u)
#define BITS (8 * sizeof(T))
#define TD_SCALAR __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
