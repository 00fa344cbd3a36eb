-- Starts ranks with mpirun, on this machine's shared memory and loopback alone.
local lu = require "luaunit"
local shell = require "support.shell"

local mpi = {}

local SETTINGS = {
  "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
  "OMPI_MCA_plm=isolated", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_oob_tcp_if_include=lo",
  -- Containers forbid reading another process's memory.
  "OMPI_MCA_btl_vader_single_copy_mechanism=none",
  -- The other tests need the cores, and the time.
  "OMPI_MCA_mpi_yield_when_idle=1", "OMPI_MCA_odls_base_sigkill_timeout=0",
  -- Open MPI keeps memory until exit.
  "LSAN_OPTIONS=detect_leaks=0",
}

--- Runs the interpreter with `words` as each of `count` ranks, as `shell.lua` does. A hang ends with status 124.
function mpi.run(count, words)
  lu.skipIf(not shell.run { "env", "mpirun", "--version" }.output:find "Open MPI", "Open MPI is not installed")
  local launcher = { "timeout", "300", "mpirun", "--oversubscribe", "--bind-to", "none", "-n", tostring(count) }
  words.launcher = table.move(launcher, 1, #launcher, #SETTINGS + 1, table.move(SETTINGS, 1, #SETTINGS, 1, {}))
  return shell.lua(words)
end

return mpi
