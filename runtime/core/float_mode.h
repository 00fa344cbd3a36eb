/* Engines flush subnormals, change rounding and unmask traps. Kernels run in the IEEE default and put the host's back.
 */
#ifndef TD_FLOAT_MODE_H
#define TD_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

enum { TD_DEFAULT_FLOAT_MODE = 0x1f80, TD_FLOAT_FLAGS = 0x3f };

static inline uint64_t td_get_float_mode(void)
{
    return _mm_getcsr() & ~(unsigned)TD_FLOAT_FLAGS;
}

static inline void td_set_float_mode(uint64_t mode)
{
    _mm_setcsr((unsigned)mode);
}
#elif defined(__aarch64__)
enum { TD_DEFAULT_FLOAT_MODE = 0 };

static inline uint64_t td_get_float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void td_set_float_mode(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
#include <fenv.h>

enum { TD_DEFAULT_FLOAT_MODE = FE_TONEAREST };

static inline uint64_t td_get_float_mode(void)
{
    return (uint64_t)fegetround();
}

static inline void td_set_float_mode(uint64_t mode)
{
    fesetround((int)mode);
}
#endif

/* Returns the mode to give to td_leave_float_mode(). */
static inline uint64_t td_enter_float_mode(void)
{
    uint64_t host = td_get_float_mode();
    if (host != TD_DEFAULT_FLOAT_MODE)
        td_set_float_mode(TD_DEFAULT_FLOAT_MODE);
    return host;
}

static inline void td_leave_float_mode(uint64_t host)
{
    if (host != TD_DEFAULT_FLOAT_MODE)
        td_set_float_mode(host);
}

#endif
