/* What a compiled kernel and the simulator share. This is C to one and the start of the prelude to the other. */
#ifndef SIM_STATE_H
#define SIM_STATE_H

typedef struct {
    unsigned x, y, z;
} sim_index;

typedef enum { SIM_BARRIER, SIM_SHUFFLE_DOWN, SIM_SHUFFLE_XOR } sim_meeting_kind;

/* A point at which a thread waits for others. */
typedef struct {
    sim_meeting_kind kind;
    int site, line;               /* Of a barrier. */
    unsigned mask, operand, size; /* Of a shuffle, as are the rest. */
    int width;
    unsigned long long value;
} sim_meeting;

typedef struct {
    sim_index thread, block, block_size, grid_size;
    unsigned long long (*meet)(const sim_meeting *meeting);
} sim_state;

#endif
