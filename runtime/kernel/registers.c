#include "kernel/registers.h"

static int count_arguments(const td_instruction *at)
{
    return at->code == TD_APPLY ? td_ops[at->what].arity : at->code >= TD_CAST && at->code != TD_RESULT;
}

static void find_pairs(const td_instruction *all, int first, int end, td_registers *r)
{
    int uses[TD_MAX_INSTRUCTIONS];
    for (int i = first; i < end; i++) {
        uses[i] = 0;
        r->is_paired[i] = r->is_whole[i] = false;
        for (int a = count_arguments(&all[i]) - 1; a >= 0; a--) {
            uses[all[i].arguments[a]]++;
            r->is_whole[all[i].arguments[a]] |= !td_has_pair_loop(&all[i]);
        }
    }
    for (int i = first; i < end; i++)
        for (int a = 0; td_has_pair_loop(&all[i]) && a < 2 && !r->is_paired[all[i].arguments[0]]; a++) {
            const td_instruction *inner = &all[all[i].arguments[a]];
            r->is_paired[inner - all] = td_has_pair_loop(inner) && uses[inner - all] == 1 &&
                                        !r->is_paired[inner->arguments[0]] && !r->is_paired[inner->arguments[1]];
        }
}

static void find_last_uses(const td_instruction *all, int first, int end, td_registers *r)
{
    for (int i = first; i < end; i++)
        r->last_use[i] = 0;
    for (int i = end - 1; i >= first; i--) {
        int when = all[i].code == TD_FOLD ? end : r->is_paired[i] ? r->last_use[i] : i;
        for (int a = count_arguments(&all[i]) - 1; a >= 0; a--)
            r->last_use[all[i].arguments[a]] = (uint8_t)td_max(r->last_use[all[i].arguments[a]], when);
    }
}

/* A constant or a load keeps its register from tile to tile. A loop may write over an argument of its own width. */
void td_assign_registers(const td_kernel *kernel, int first, int end, td_registers *r)
{
    uint8_t busy_until[TD_MAX_INSTRUCTIONS];
    r->count = r->bytes = 0;
    find_pairs(kernel->instructions, first, end, r);
    find_last_uses(kernel->instructions, first, end, r);
    for (int i = first; i < end; i++) {
        const td_instruction *at = &kernel->instructions[i];
        bool is_constant = at->code == TD_CONSTANT, lasts = at->code == TD_LOAD || is_constant;
        int width = is_constant && !r->is_whole[i] ? 0 : td_dtype_bytes((tide_dtype)at->dtype),
            chosen = lasts ? r->count : 0;
        r->of[i] = TD_NO_REGISTER;
        if (at->code > TD_APPLY || r->is_paired[i] || (is_constant && r->last_use[i] == 0))
            continue;
        while (chosen < r->count && (r->widths[chosen] != width || busy_until[chosen] > i - (at->code != TD_APPLY)))
            chosen++;
        if (chosen == r->count) {
            r->widths[r->count++] = (uint8_t)width;
            r->bytes += width;
        }
        busy_until[chosen] = lasts ? UINT8_MAX : r->last_use[i];
        r->of[i] = (uint8_t)chosen;
    }
}
