/* AddressSanitizer's interface, or nothing in a build without it. */
#ifndef SIM_SANITIZER_H
#define SIM_SANITIZER_H

#if SIM_ASAN
#include <sanitizer/asan_interface.h>
#define SIM_POISON(start, size) __asan_poison_memory_region(start, size)
#define SIM_UNPOISON(start, size) __asan_unpoison_memory_region(start, size)
#define SIM_FIRST_POISONED(start, size) __asan_region_is_poisoned(start, size)
#define SIM_START_SWITCH(fake_stack, bottom, size) __sanitizer_start_switch_fiber(fake_stack, bottom, size)
#define SIM_FINISH_SWITCH(fake_stack, bottom, size) __sanitizer_finish_switch_fiber(fake_stack, bottom, size)
#else
#define SIM_POISON(start, size) ((void)0)
#define SIM_UNPOISON(start, size) ((void)0)
#define SIM_FIRST_POISONED(start, size) NULL
#define SIM_START_SWITCH(fake_stack, bottom, size) ((void)0)
#define SIM_FINISH_SWITCH(fake_stack, bottom, size) ((void)0)
#endif

#endif
