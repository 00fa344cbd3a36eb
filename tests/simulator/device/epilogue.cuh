/* Follows the program's source, and gives the simulator a way into its kernel. */
template <typename T> T sim_parameter_of(void (*)(T));
typedef decltype(sim_parameter_of(tide_kernel)) sim_parameters;
static_assert(sizeof(sim_parameters) <= 4096, "the kernel's parameters take more than 4096 bytes");

SIM_EXPORT const size_t sim_parameter_size = sizeof(sim_parameters);

SIM_EXPORT void sim_run_thread(const void *parameters)
{
    tide_kernel(*static_cast<const sim_parameters *>(parameters));
}
