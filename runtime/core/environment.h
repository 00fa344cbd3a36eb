/* Code that reads or writes numbers as text needs the whole default floating-point environment rather than a kernel's
 * mode, since on x86-64 the C library rounds by the x87 unit's. */
#ifndef TD_ENVIRONMENT_H
#define TD_ENVIRONMENT_H

#include <fenv.h>

#include "core/float_mode.h"

typedef struct td_environment {
    fenv_t whole;
    uint64_t mode; /* which MinGW's fesetenv() may leave as it is */
} td_environment;

/* Returns the host's, to give to td_leave_environment(). */
static inline td_environment td_enter_environment(void)
{
    td_environment host = {.mode = td_get_float_mode()};
    fegetenv(&host.whole);
    fesetenv(FE_DFL_ENV);
    td_set_float_mode(TD_DEFAULT_FLOAT_MODE);
    return host;
}

static inline void td_leave_environment(const td_environment *host)
{
    td_set_float_mode(host->mode);
    fesetenv(&host->whole);
}

#endif
