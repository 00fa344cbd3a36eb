#ifndef OPS_H
#define OPS_H

#include "tide_lua.h"

/* Gives scripts `mix(a, b, t)`, `halve(x)`, which has only a float32 loop on the CPU, and `nearest(points, place)`. */
tide_status add_ops(struct lua_State *L);

#endif
