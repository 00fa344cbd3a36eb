/* Stacks for kernels to run on, and the way back to the host when one of them faults. All under the one lock. */
#ifndef SIM_FIBER_H
#define SIM_FIBER_H

#include <stdbool.h>

/* Makes fibers 0 to count - 1 ready for use, and catches their faults until sim_fibers_end. False if out of memory. */
bool sim_fibers_begin(unsigned count);

/* `abandoned` says that some fibers were left in the middle of their work. */
void sim_fibers_end(bool abandoned);

/* Makes a fiber start at `body` when it is next resumed. */
void sim_fiber_prepare(unsigned index, void (*body)(void));

/* Runs a fiber until it yields or ends, giving 0, or until it faults, giving the signal. */
int sim_fiber_resume(unsigned index);

void sim_fiber_yield(void);

#endif
