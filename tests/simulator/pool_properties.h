/* The layout of CUmemPoolProps, under a name that can stand beside the real one in abi_check.c. */
#ifndef SIM_POOL_PROPERTIES_H
#define SIM_POOL_PROPERTIES_H

#include <stddef.h>

typedef struct {
    int allocType;
    int handleTypes;
    struct {
        int type;
        int id;
    } location;
    void *win32SecurityAttributes;
    size_t maxSize;
    unsigned short usage;
    unsigned char reserved[54];
} sim_pool_properties;

#endif
