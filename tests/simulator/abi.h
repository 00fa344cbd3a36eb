/* The part of the toolkit's interfaces that the simulator provides, declared without its headers. */
#ifndef SIM_ABI_H
#define SIM_ABI_H

#include "pool_properties.h"

typedef int CUresult, nvrtcResult, CUdevice, CUdevice_attribute, CUmemPool_attribute;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUmemPoolHandle_st *CUmemoryPool;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct nvrtc_program *nvrtcProgram;
typedef sim_pool_properties CUmemPoolProps;

typedef int cublasStatus_t, cublasOperation_t, cublasFillMode_t, cublasMath_t, cublasComputeType_t, cublasGemmAlgo_t;
typedef int cusolverStatus_t, cusolverEigMode_t, cudaDataType;
typedef struct CUstream_st *cudaStream_t;
typedef struct cublasContext *cublasHandle_t;
typedef struct cusolverDnContext *cusolverDnHandle_t;
typedef struct syevjInfo *syevjInfo_t;
typedef struct gesvdjInfo *gesvdjInfo_t;

enum {
#define DRIVER_RESULT(name, value, text) name = (value),
#define NVRTC_RESULT(name, value) name = (value),
#define CONSTANT(name, value) name = (value),
#include "constants.def"
};

#pragma GCC visibility push(default)
#define ENTRY(result, name, traits, code, parameters) result name parameters;
#include "entries.def"
const char *nvrtcGetErrorString(nvrtcResult result);
#pragma GCC visibility pop

#endif
