#include "cpu/loops/isa.h"

#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)

const td_loops PER_ISA(loops) = {QUOTE(TD_ISA),      PER_ISA(ops),          PER_ISA(halves),   PER_ISA(casts),
                                 PER_ISA(folds),     PER_ISA(compounds),    PER_ISA(records),  &PER_ISA(copies),
                                 &PER_ISA(products), PER_ISA(convolutions), PER_ISA(poolings), &PER_ISA(winograd),
                                 PER_ISA(scans),     PER_ISA(softmax)};
