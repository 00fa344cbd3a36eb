/*
 * Building a stage out of others. An instruction that is there already is not added again, one of constants is
 * computed, and a load of what the stage has stored at the same point takes the value. Stores wait for the end of their
 * part.
 */
#ifndef TD_DRAFT_H
#define TD_DRAFT_H

#include "graph/step.h"

/* Room for two stages before what they no longer need is dropped. */
enum { TD_DRAFT_INSTRUCTIONS = 250, TD_DRAFT_REACHES = 4 * TD_MAX_OPERANDS };

typedef struct td_draft {
    td_step step;
    const tide_context *ctx;
    bool failed; /* it has run out of room, or one point would depend on another */
    int part;    /* where the body or the finish that is being built starts */
    int body_reaches, store_count;
    struct td_store {
        uint8_t reach, value;
    } stores[TD_DRAFT_REACHES];
    td_instruction instructions[TD_DRAFT_INSTRUCTIONS];
    td_reach reaches[TD_DRAFT_REACHES];
} td_draft;

/* One position along an axis, which the draft lacks. An axis of -1 is the whole space. */
typedef struct td_slice {
    int axis;
    int64_t position;
} td_slice;

#define TD_WHOLE_SPACE ((td_slice){-1, 0})

/* Starts the body of a stage over another's space, less `dropped` unless that is -1. */
void td_start_draft(td_draft *d, const tide_context *ctx, const td_step *space, int dropped);
void td_start_draft_finish(td_draft *d);
/* False if it has failed. */
bool td_end_draft(td_draft *d);

/* Adds instructions [first, end) of a stage. `values` maps that stage's values to the draft's. */
void td_draft_copy(td_draft *d, const td_step *step, int first, int end, td_slice slice, uint8_t *values);

/* These add one instruction, and give its value. */
uint8_t td_draft_add(td_draft *d, td_instruction instruction);
uint8_t td_draft_constant(td_draft *d, tide_scalar number, tide_dtype dtype);
uint8_t td_draft_cast(td_draft *d, uint8_t value, tide_dtype dtype);
/* For an op of two operands, whose dtype it keeps. */
uint8_t td_draft_apply(td_draft *d, td_op op, uint8_t a, uint8_t b);

#endif
