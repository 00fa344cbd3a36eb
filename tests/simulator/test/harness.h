/* Each test runs in a process of its own: many are about a fresh driver, a crash or an exit status. */
#ifndef SIM_TEST_HARNESS_H
#define SIM_TEST_HARNESS_H

#include <stdlib.h>
#include <string.h>

#include "abi.h"
#include "control.h"

typedef struct {
    const char *name;
    void (*run)(void);
    char *setting;     /* NAME=value for the environment, or NULL. */
    const char *death; /* The process must fail after printing this; NULL if it must succeed. */
} test;

#define TEST(function)                  \
    {                                   \
#function, function, NULL, NULL \
    }
#define TEST_WITH(function, setting, death) \
    {                                       \
#function, function, setting, death \
    }
extern const test driver_tests[], execution_tests[], settings_tests[];

void check(bool holds, const char *text, const char *file, int line);
#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == 0)

/* The call gives `code`, and breaks exactly one rule, whose description contains `words`. */
#define BREAKS(call, code, words) (expect_violation(), CHECK((call) == (code)), CHECK(saw_violation(words)))
void expect_violation(void);
bool saw_violation(const char *words);

tide_simulator_counters counters(void);

typedef struct {
    CUdevice device;
    CUcontext context;
    CUstream stream;
    CUmemoryPool pool;
} gpu;

/* Leaves the device's context current. */
gpu open_gpu(int ordinal);
void close_gpu(gpu g);
CUdeviceptr allocate(gpu g, size_t size);

/* The parameters of every test kernel. */
typedef struct {
    CUdeviceptr in, out;
    int n;
} parameters;

/* The image stays valid until the next compile. */
nvrtcResult compile(const char *source, const char *architecture, char **image, size_t *size);
CUfunction load(const char *source);
CUresult launch(gpu g, CUfunction function, unsigned blocks, unsigned threads, parameters p);

#endif
