#include "kernel/registers.h"

static void find_last_uses(const td_kernel *kernel, int first, int end, uint8_t *last_use)
{
    for (int i = first; i < end; i++) {
        const td_instruction *at = &kernel->instructions[i];
        last_use[i] = 0;
        for (int a = 0; at->code >= TD_CAST && at->code != TD_RESULT && a < TIDE_MAX_ARITY; a++)
            last_use[at->arguments[a]] = (uint8_t)td_max(last_use[at->arguments[a]], at->code == TD_FOLD ? end : i);
    }
}

/* A constant or a load keeps its register from tile to tile. A loop may write over an argument of its own width. */
void td_assign_registers(const td_kernel *kernel, int first, int end, td_registers *r)
{
    uint8_t busy_until[TD_MAX_INSTRUCTIONS];
    r->count = r->bytes = 0;
    find_last_uses(kernel, first, end, r->last_use);
    for (int i = first; i < end; i++) {
        const td_instruction *at = &kernel->instructions[i];
        bool lasts = at->code == TD_LOAD || at->code == TD_CONSTANT;
        int width = td_dtype_bytes((tide_dtype)at->dtype), chosen = 0;
        r->of[i] = TD_NO_REGISTER;
        if (at->code > TD_APPLY || (at->code == TD_CONSTANT && r->last_use[i] == 0))
            continue;
        while (chosen < r->count &&
               (lasts || r->widths[chosen] != width || busy_until[chosen] > i - (at->code != TD_APPLY)))
            chosen++;
        if (chosen == r->count) {
            r->widths[r->count++] = (uint8_t)width;
            r->bytes += width;
        }
        busy_until[chosen] = lasts ? UINT8_MAX : r->last_use[i];
        r->of[i] = (uint8_t)chosen;
    }
}
