/* What the stand-ins for cuBLAS and cuSOLVER share. They compute in doubles, and take only the modes that Tide uses.
 *
 * A call goes on after a bad argument with nothing to work on, and fails at the end, so that its body needs no exits.
 */
#ifndef SIM_LIBRARY_H
#define SIM_LIBRARY_H

#include "dense.h"
#include "handle.h"
#include "memory.h"

typedef struct {
    sim_object object;
    CUstream stream;
    int math_mode;
} sim_library;

typedef struct {
    sim_library *library;
    cudaDataType type;
    int invalid; /* The library's status for a bad argument. */
    bool failed;
    struct sim_copy *copies;
} sim_call;

/* A column-major matrix on the device. */
typedef struct {
    const void *address;
    int rows, columns, lead;
} sim_matrix;

/* Starts a call on a handle, which must be of the current device and have been given a stream. */
sim_call sim_begin(const void *handle, sim_kind kind, cudaDataType type);
/* Frees the call's copies, and gives its status. */
int sim_end(sim_call *call);
/* Records a violation unless the rule is kept. Tells whether the call is still good. */
bool sim_require(sim_call *call, bool kept, const char *rule);

size_t sim_type_size(cudaDataType type);
/* The host memory behind `count` aligned items of `size` bytes on the device, or NULL once the call has failed. */
void *sim_reach(sim_call *call, const void *address, long long count, size_t size);
/* A matrix of zeros that lasts until the call ends, or is empty once the call has failed. */
sim_dense sim_scratch(sim_call *call, int rows, int columns);
sim_dense sim_read(sim_call *call, sim_matrix matrix);
void sim_write(sim_call *call, sim_matrix matrix, sim_dense from);
sim_dense sim_transposed(sim_call *call, sim_dense from);

/* The matrix that is `count` elements further on. */
sim_matrix sim_advance(const sim_call *call, sim_matrix matrix, long long count);
/* Where `list.address` is that of a list of addresses, the matrix at entry `index` of it. */
sim_matrix sim_listed(sim_call *call, sim_matrix list, int index);
/* Writes an `info` on the device. */
void sim_report(sim_call *call, int *info, int value);

/* How long cuSOLVER's workspace must be for `count` matrices. */
int sim_workspace_length(int rows, int columns, int count);
/* Checks a workspace, and fills it with garbage. */
void sim_use_workspace(sim_call *call, void *work, int length, int needed);
/* The body of a bufferSize function. */
int sim_measure(const void *handle, sim_matrix a, int count, int *length);

#endif
