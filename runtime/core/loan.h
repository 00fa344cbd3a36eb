/* The host's memory, on loan to tensors. */
#ifndef TD_LOAN_H
#define TD_LOAN_H

#include "core/tensor.h"

/* Gives a storage's elements back to the host, if it has not yet, and frees its loan. */
void td_end_loan(tide_context *ctx, td_storage *storage);

#endif
