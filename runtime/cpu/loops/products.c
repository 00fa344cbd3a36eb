#include "cpu/loops/isa.h"

const struct td_product_loops {
    int unused;
} PER_ISA(products);
