#include "library.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct sim_copy {
    struct sim_copy *next;
    double elements[];
} sim_copy;

bool sim_require(sim_call *call, bool kept, const char *rule)
{
    if (!kept && !call->failed)
        sim_violation(0, "%s", rule);
    call->failed |= !kept;
    return !call->failed;
}

static sim_call find(const void *handle, sim_kind kind, cudaDataType type)
{
    sim_call call = {sim_object_find(handle, kind), type,
                     kind == KIND_BLAS ? CUBLAS_STATUS_INVALID_VALUE : CUSOLVER_STATUS_INVALID_VALUE, false, NULL};
    sim_require(&call, call.library && call.library->object.device == sim_current_device(),
                "the handle must be live, and of the current device");
    return call;
}

sim_call sim_begin(const void *handle, sim_kind kind, cudaDataType type)
{
    sim_call call = find(handle, kind, type);
    sim_require(&call, call.library && call.library->stream, "the default stream would race with the caller's");
    call.failed = call.failed || sim_check_stream(call.library->stream) != CUDA_SUCCESS;
    return call;
}

int sim_end(sim_call *call)
{
    for (sim_copy *next; call->copies; call->copies = next) {
        next = call->copies->next;
        free(call->copies);
    }
    return call->failed ? call->invalid : 0;
}

/* ---- Elements ---- */

size_t sim_type_size(cudaDataType type)
{
    return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2;
}

static int fraction_bits(cudaDataType half)
{
    return half == CUDA_R_16F ? 10 : 7;
}

static double decode(cudaDataType type, const void *elements, long index)
{
    if (sim_type_size(type) > 2)
        return type == CUDA_R_64F ? ((const double *)elements)[index] : ((const float *)elements)[index];
    int word = ((const uint16_t *)elements)[index], bits = fraction_bits(type), top = 0x7fff >> bits;
    int exponent = (word & 0x7fff) >> bits, fraction = word & ((1 << bits) - 1);
    double size =
        exponent == 0 ? ldexp(fraction, 1 - top / 2 - bits) : ldexp(fraction + (1 << bits), exponent - top / 2 - bits);
    size = exponent < top ? size : fraction ? (double)NAN : (double)INFINITY;
    return word >> 15 ? -size : size;
}

static uint16_t to_half(cudaDataType type, double value)
{
    int bits = fraction_bits(type), top = 0x7fff >> bits, least = 1 - top / 2, word = top << bits;
    if (isnan(value))
        return 0x7fff;
    if (isfinite(value)) {
        int exponent = value == 0 || ilogb(value) < least ? least : ilogb(value);
        int rounded = ((exponent - least) << bits) + (int)rint(ldexp(fabs(value), bits - exponent));
        word = rounded < word ? rounded : word;
    }
    return (uint16_t)(signbit(value) ? word | 0x8000 : word);
}

static void encode(cudaDataType type, void *elements, long index, double value)
{
    if (type == CUDA_R_64F)
        ((double *)elements)[index] = value;
    else if (type == CUDA_R_32F)
        ((float *)elements)[index] = (float)value;
    else
        ((uint16_t *)elements)[index] = to_half(type, value);
}

/* ---- Matrices ---- */

void *sim_reach(sim_call *call, const void *address, long long count, size_t size)
{
    if (!sim_require(call, count > 0 && (uintptr_t)address % size == 0, "an array must be aligned, and not empty"))
        return NULL;
    void *bytes = sim_device_bytes(address, (size_t)count * size);
    call->failed = !bytes;
    return bytes;
}

static void *reach_matrix(sim_call *call, sim_matrix m)
{
    sim_require(call, m.rows > 0 && m.columns > 0, "a size must be positive");
    sim_require(call, m.lead >= m.rows, "a leading dimension must be at least the number of rows");
    return sim_reach(call, m.address, (long long)(m.columns - 1) * m.lead + m.rows, sim_type_size(call->type));
}

sim_dense sim_scratch(sim_call *call, int rows, int columns)
{
    sim_copy *copy = call->failed ? NULL : calloc(1, sizeof *copy + (size_t)rows * (size_t)columns * sizeof(double));
    call->failed = !copy;
    if (!copy)
        return (sim_dense){NULL, 0, 0};
    copy->next = call->copies;
    call->copies = copy;
    return (sim_dense){copy->elements, rows, columns};
}

sim_dense sim_read(sim_call *call, sim_matrix matrix)
{
    const void *elements = reach_matrix(call, matrix);
    sim_dense copy = sim_scratch(call, matrix.rows, matrix.columns);
    for (int column = 0; elements && column < copy.columns; column++)
        for (int row = 0; row < copy.rows; row++)
            AT(copy, row, column) = decode(call->type, elements, (long)column * matrix.lead + row);
    return copy;
}

void sim_write(sim_call *call, sim_matrix matrix, sim_dense from)
{
    void *elements = reach_matrix(call, matrix);
    for (int column = 0; elements && column < from.columns; column++)
        for (int row = 0; row < from.rows; row++)
            encode(call->type, elements, (long)column * matrix.lead + row, AT(from, row, column));
}

sim_dense sim_transposed(sim_call *call, sim_dense from)
{
    sim_dense to = sim_scratch(call, from.columns, from.rows);
    for (int column = 0; column < to.columns; column++)
        for (int row = 0; row < to.rows; row++)
            AT(to, row, column) = AT(from, column, row);
    return to;
}

sim_matrix sim_advance(const sim_call *call, sim_matrix matrix, long long count)
{
    matrix.address = (const char *)matrix.address + count * (long long)sim_type_size(call->type);
    return matrix;
}

sim_matrix sim_listed(sim_call *call, sim_matrix list, int index)
{
    const void *const *addresses = sim_reach(call, list.address, index + 1, sizeof(void *));
    list.address = addresses ? addresses[index] : NULL;
    return list;
}

void sim_report(sim_call *call, int *info, int value)
{
    int *here = sim_reach(call, info, 1, sizeof *info);
    if (here)
        *here = value;
}

/* ---- Workspaces ---- */

int sim_workspace_length(int rows, int columns, int count)
{
    return (rows + 3 * columns) * count;
}

void sim_use_workspace(sim_call *call, void *work, int length, int needed)
{
    sim_require(call, length >= needed, "the workspace must be as long as bufferSize said");
    void *bytes = sim_reach(call, work, length, sim_type_size(call->type));
    if (bytes)
        memset(bytes, 0xff, (size_t)length * sim_type_size(call->type));
}

int sim_measure(const void *handle, sim_matrix a, int count, int *length)
{
    sim_call call = sim_begin(handle, KIND_SOLVER, CUDA_R_32F);
    if (sim_require(&call, length && a.columns > 0 && a.lead >= a.rows && count > 0, "the sizes must be valid"))
        *length = sim_workspace_length(a.rows, a.columns, count);
    return sim_end(&call);
}

/* ---- Handles ---- */

static int create(void *handle, sim_kind kind)
{
    sim_library *made = sim_object_new(kind, sim_current_device(), sizeof *made);
    if (!made)
        return kind == KIND_BLAS ? CUBLAS_STATUS_ALLOC_FAILED : CUSOLVER_STATUS_ALLOC_FAILED;
    void *value = sim_handle(&made->object, kind);
    memcpy(handle, &value, sizeof value);
    sim_counters.library_handles++;
    return 0;
}

static int destroy(const void *handle, sim_kind kind)
{
    sim_call call = find(handle, kind, CUDA_R_32F);
    if (!call.failed) {
        sim_object_free(&call.library->object);
        sim_counters.library_handles--;
    }
    return sim_end(&call);
}

static int set_stream(const void *handle, sim_kind kind, CUstream stream)
{
    sim_call call = find(handle, kind, CUDA_R_32F);
    if (!call.failed)
        call.library->stream = stream;
    return sim_end(&call);
}

#define LIFE(Handle, maker, destroyer, kind)               \
    int maker(Handle *handle)                              \
    {                                                      \
        return SIM_CALL(maker, create(handle, kind));      \
    }                                                      \
    int destroyer(Handle handle)                           \
    {                                                      \
        return SIM_CALL(destroyer, destroy(handle, kind)); \
    }

LIFE(cublasHandle_t, cublasCreate_v2, cublasDestroy_v2, KIND_BLAS)
LIFE(cusolverDnHandle_t, cusolverDnCreate, cusolverDnDestroy, KIND_SOLVER)
LIFE(syevjInfo_t, cusolverDnCreateSyevjInfo, cusolverDnDestroySyevjInfo, KIND_EIGH_SETTINGS)
LIFE(gesvdjInfo_t, cusolverDnCreateGesvdjInfo, cusolverDnDestroyGesvdjInfo, KIND_SVD_SETTINGS)

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream)
{
    return SIM_CALL(cublasSetStream_v2, set_stream(handle, KIND_BLAS, stream));
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream)
{
    return SIM_CALL(cusolverDnSetStream, set_stream(handle, KIND_SOLVER, stream));
}
