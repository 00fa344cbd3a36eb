/* What to write instead, for the habits that people bring from NumPy, PyTorch and Torch7. */
#ifndef TL_ADVICE_H
#define TL_ADVICE_H

#include "call.h"
#include "suggest.h"

/* Follows "there is no such name" in `owner`, such as "tensor" or "tide.nn": advice, the nearest name, or nothing. */
td_text tl_advise_on_name(const char *owner, const tl_suggestion *suggestion);
/* Follows the cause of a call's failure: advice for the kinds of arguments that it had, or nothing. */
td_text tl_advise_on_call(const tl_call *c);

#endif
