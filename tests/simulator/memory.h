/* Device memory.
 *
 * A device address is one that no host process can map, and is never reused. A launch rewrites the addresses among its
 * parameters to the host memory behind them, but only for live allocations of its own device. Any other use faults, on
 * any thread, and no page protection has to change. */
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include "context.h"

/* What unwritten memory holds: a NaN in every float type, and a large number in every integer type. */
#define SIM_GARBAGE 0x7ff77ff77ff77ff7ULL

/* Gives the host address behind `word` if it is an address that `device` may use, and otherwise `word`. */
uint64_t sim_translate(const sim_device *device, uint64_t word);

/* Gives the host memory behind a range on the current device, or records the violation and gives NULL. */
void *sim_device_bytes(const void *address, size_t size);

/* Tells whether the margins of the allocation that `word` points into have been written, and repairs them. */
bool sim_was_overrun(uint64_t word);

/* Says why a kernel on `device` cannot use `word`, if it is a device address; otherwise gives NULL. */
const char *sim_explain_address(const sim_device *device, uint64_t word);

#endif
