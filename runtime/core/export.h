/* Tensors' memory, exported to other libraries. */
#ifndef TD_EXPORT_H
#define TD_EXPORT_H

#include "core/tensor.h"

/* Part of a block from td_malloc(). It keeps a storage alive, and as much of the context as can free that. */
typedef struct td_export {
    tide_context *ctx;
    td_storage *storage;
    void *block;
    struct td_export *next;
} td_export;

void td_start_export(tide_context *ctx, td_export *shared, const tide_tensor *x, void *block);
/* Any thread may call it. The context's own frees the block, or this one if the context has been closed. */
void td_return_export(td_export *shared);
/* Frees the exports that have come back. */
void td_collect_exports(tide_context *ctx);
/* Ends the closing of a context. What is left of it goes now, or with the last export that is out. */
void td_leave_context_to_exports(tide_context *ctx);

#endif
