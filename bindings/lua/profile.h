/* The measuring behind tide.profile. */
#ifndef TL_PROFILE_H
#define TL_PROFILE_H

#include "call.h"

/* Runs a call's body, and charges it to the context's observer. */
tide_status tl_profile_body(tl_call *c);
/* tide.private.native's `profile`. Its upvalues are the state and the tensors' metatable. */
int tl_profile(lua_State *L);

#endif
