---Requires a Lua library that Tide does not come with, or says how to install it.
---@param name string as `require` takes it
---@param debian string its Debian package
---@param rock string its name at LuaRocks
---@return any
return function(name, debian, rock)
  local found, library = pcall(require, name)
  if found then return library end
  error(("the Lua library %s did not load (%s); run 'apt-get install %s' or 'luarocks install %s'"):format(name,
    tostring(library):match "[^\n]*":gsub(":$", ""), debian, rock), 0)
end
