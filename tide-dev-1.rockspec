rockspec_format = "3.0"
package = "tide"
version = "dev-1"

-- `luarocks make` builds the checkout that it is run in. For `luarocks build`, put the repository's URL here.
source = { url = "git+file:///path/to/tide" }

description = {
  summary = "Tensors, gradients and a fusing compiler, for the CPU and CUDA",
  license = "MIT",
}

supported_platforms = { "linux" }
dependencies = { "lua ~> 5.4" }

-- LuaRocks' own CMake back end would build every target, on one core.
build = {
  type = "command",
  build_command = 'cmake -S . -B build/rock -DLUA_INCLUDE_DIR="$(LUA_INCDIR)" -DTIDE_COMMAND=OFF -DTIDE_TESTS=OFF'
    .. " && cmake --build build/rock --target tide_module --parallel `nproc`",
  install = { lib = { tide = "build/rock/tide.so" } },
  copy_directories = { "docs" },
}
