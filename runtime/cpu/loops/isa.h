/* What the loops know of the instruction set that they are being built for, which the build names in TD_ISA. */
#ifndef TD_LOOPS_ISA_H
#define TD_LOOPS_ISA_H

#include "core/util.h"
#include "cpu/loops.h"
#include "cpu/window_loops.h"

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#define PASTE_(a, b, c) a##b##c
#define PASTE(a, b, c) PASTE_(a, b, c)
/* This build's name for a table. */
#define PER_ISA(name) PASTE(td_, TD_ISA, _##name)
/* In a template, the current dtype's name for a function. */
#define PER_DTYPE(name) PASTE(name, _, DTYPE)

/* The next loop's iterations do not depend on each other, even where its output is one of its inputs. */
#define TD_SIMD _Pragma("omp simd")
#define UNROLL _Pragma("GCC unroll 16")

#define INLINE static inline __attribute__((always_inline))

#if defined(__clang__)
#define SHUFFLE(Vector, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(Vector, a, b, ...) __builtin_shuffle(a, b, (Vector){__VA_ARGS__})
#endif

/* For a template to take or leave a row of a table. */
#define KEEP(...) __VA_ARGS__
#define DROP(...)

extern const td_loop *const PER_ISA(ops)[TD_DTYPES];
extern const td_loop PER_ISA(halves)[TD_OP_COUNT][2];
extern const td_loop PER_ISA(casts)[TD_DTYPES][TD_DTYPES];
extern const td_fold_loops *const PER_ISA(folds)[TD_DTYPES];
extern const td_compound_loops PER_ISA(compounds)[2];
extern const td_record_loops PER_ISA(records)[2];
extern const td_copy_loops PER_ISA(copies);
extern const struct td_product_loops PER_ISA(products);
extern const td_convolution_loops PER_ISA(convolutions)[2];
extern const td_pooling_loops PER_ISA(poolings)[2];
extern const td_winograd_loops PER_ISA(winograd);
extern const td_scan_loops PER_ISA(scans)[TD_DTYPES];
extern const td_softmax_loops PER_ISA(softmax)[TD_DTYPES];

#endif
