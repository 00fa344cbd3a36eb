#include "check.h"

extern const test api_tests[], host_tests[], host_op_tests[], kernel_tests[], loan_tests[], memory_tests[],
    option_tests[], scalar_tests[];

int main(void)
{
    run_tests(api_tests);
    run_tests(host_tests);
    run_tests(host_op_tests);
    run_tests(kernel_tests);
    run_tests(loan_tests);
    run_tests(memory_tests);
    run_tests(option_tests);
    run_tests(scalar_tests);
    return report_tests();
}
