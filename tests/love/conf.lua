-- The game's own settings, but without waiting for the screen.
local folder = love.filesystem.getSource() .. "/../../scripts/engines/flock/"
package.path = folder .. "?.lua;" .. package.path
dofile(folder .. "conf.lua")

local configure = love.conf

function love.conf(t)
  configure(t)
  t.window.vsync = 0
end

-- LÖVE's own handler would show the error and wait.
function love.errorhandler(problem)
  print(debug.traceback(tostring(problem), 2))
  os.exit(1)
end
