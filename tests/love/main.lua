-- Plays the flock game in LÖVE with a steady clock and a scripted mouse, and checks the birds and the picture.
-- usage: love tests/love [SCREENSHOT.png]      TIDE_TEST_SEED chooses another flock
local tide = require "tide"
local Flock = require "flock"
local brain = require "brain"

local ROOT = love.filesystem.getSource() .. "/../../"
local DT, AWAY = 1 / 60, -1000
local passed, failed = 0, 0

local function check(title, value, least, most)
  local good = value >= least and value <= most
  print(("%s%s: %.3g"):format(good and "" or ("FAIL, not from %g to %g: "):format(least, most), title, value))
  passed, failed = passed + (good and 1 or 0), failed + (good and 0 or 1)
end

-- ---- What the game keeps to itself ----

local flock, ring, score
local mouse = { x = AWAY, y = AWAY, is_down = false }

local function spy(owner, name, listen)
  local original = owner[name]
  owner[name] = function(...)
    listen(...)
    return original(...)
  end
end

spy(Flock, "share_within", function(self, x, y) flock, ring = self, { x, y } end)
spy(love.graphics, "print", function(text) score = tonumber(text:match "Rings lit: (%d+)") end)

function love.mouse.getPosition() return mouse.x, mouse.y end

function love.mouse.isDown() return mouse.is_down end

dofile(ROOT .. "scripts/engines/flock/main.lua")

local function play(seconds, before_each_frame)
  for _ = 1, seconds / DT do
    if before_each_frame then before_each_frame() end
    love.update(DT)
  end
end

--- Draws a frame in the window. Gives it as an ImageData, and as [height, width, 4].
local function photograph()
  local image
  love.event.pump()
  love.graphics.clear()
  love.draw()
  love.graphics.captureScreenshot(function(taken) image = taken end)
  love.graphics.present()
  return image, tide.frombytes(image:getString(), "uint8", { image:getHeight(), image:getWidth(), 4 })
end

-- ---- Measures ----

local function headings() return flock.velocity / flock.velocity:norm { dim = 2, keepdim = true } end

--- The mean cosine between neighbours' headings, a bird's count of neighbours, and the usual gap to its nearest.
local function measure_order()
  local distances, heading = tide.cdist(flock.position, flock.position) + tide.eye(#flock.position) * 1e6, headings()
  local near = distances:lt(40)
  return ((heading:matmul(heading.T) * near):sum() / near:sum()):item(), near:sum(2):mean():item(),
    distances:min(2):median():item()
end

local function on_screen() return flock.position:ge(1):logical_and(flock.position:lt(flock.size - 1)):all(2) end

--- Only birds and letters are this bright in all of red, green and blue.
local function bright(pixels) return pixels[{ "...", { 1, 3 } }]:min(-1):gt(95) end

local function check_picture(pixels)
  local visible = on_screen()
  local at = flock.position[visible]:to "int64" + 1
  local under = pixels[{ at:select(2, 2), at:select(2, 1) }]
  check("share of birds that are drawn where they are", bright(under):mean():item(), 0.9, 1)
  local field = bright(pixels[{ { 45, -45 } }])
  check("bright pixels for each bird", field:sum():item() / visible:sum():item(), 8, 40)
  local hues = headings()[visible]:matmul { { 52, -8, -45 }, { -15, 60, 20 } } + { 200, 190, 205 }
  check("levels between a bird's colour and its heading's", (under:narrow(2, 1, 3) - hues):abs():median():item(), 0, 15)
  check("red in the low sky, over the high", pixels[-120]:select(2, 1):median():item() - pixels:get(1, 1, 1), 40, 90)
end

local function count_lines(action)
  local lines = 0
  require "jit".off()
  require "jit".flush()
  debug.sethook(function() lines = lines + 1 end, "l")
  action()
  debug.sethook()
  return lines
end

-- ---- The evening ----

local function check_flocking()
  local senses = brain.daydream(4000)
  local wanted = brain.rules(senses)
  local missed = (flock.network(senses) - wanted):square():mean() / wanted:square():mean()
  check("share of the rules that the network misses", missed:item(), 0, 0.02)
  local alignment, company = measure_order()
  check("alignment at first", alignment, -0.1, 0.1)
  play(8)
  local later_alignment, later_company, gap = measure_order()
  check("alignment after 8 s", later_alignment, 0.4, 1)
  check("growth in neighbours", later_company / company, 1.5, 10)
  check("pixels to the nearest bird", gap, 4, 20)
  check("share of birds on the screen", on_screen():mean():item(), 0.85, 1)
end

local function check_call()
  mouse.is_down = true
  local first_ring, seconds = ring, 0
  mouse.x, mouse.y = ring[1], ring[2]
  while ring[1] == first_ring[1] and seconds < 20 do
    play(0.25)
    seconds = seconds + 0.25
  end
  check("seconds of calling to light a ring", seconds, 0.25, 15)
  photograph()
  check("rings that it adds to the score", score, 1, 3)
  mouse.x, mouse.y = 400, 280
  play(2.5)
  local most = 0
  play(2, function() most = math.max(most, flock:share_within(mouse.x, mouse.y, 100)) end)
  check("share of birds near a call", most, 0.3, 1)
end

--- The hawk keeps to the middle of the flock, where birds that ignored it would be thickest.
local function check_hawk()
  mouse.is_down = false
  play(1, function() mouse.x, mouse.y = flock.position:mean(1):get(1), flock.position:mean(1):get(2) end)
  check("share of birds near the hawk", flock:share_within(mouse.x, mouse.y, 50), 0, 0.01)
end

local function check_new_start()
  love.keypressed "space"
  photograph()
  check("rings lit after a new start", score, 0, 0)
end

--- Sparks start at one point. After 1 s their deviation is 100 sin(1) pixels, so 68% of them are within that, across.
local function check_first_frame()
  local page = assert(io.open(ROOT .. "docs/luajit.md"))
  assert(load(page:read "*a":match "```lua love\n(.-)```", "=docs/luajit.md"))()
  page:close()
  play(1)
  love.graphics.setColor(1, 1, 1)
  local columns = bright((select(2, photograph()))):sum(1)
  check("sparks in the manual's first frame", columns:sum():item(), 14000, 20000)
  check("share of them near the middle", (columns[{ { 317, 484 } }]:sum() / columns:sum()):item(), 0.6, 0.7)
end

function love.run()
  love.math.setRandomSeed(tonumber(os.getenv "TIDE_TEST_SEED") or 1)
  love.load()
  play(DT)
  check_flocking()
  check_call()
  check_hawk()
  local image, pixels = photograph()
  check_picture(pixels)
  check_new_start()
  check("lines of Lua in a frame of 1,000 birds", count_lines(function() love.draw(love.update(DT)) end), 20, 200)
  check_first_frame()
  local path = love.arg.parseGameArguments(arg)[1]
  if path then
    local file = assert(io.open(path, "wb"))
    file:write(image:encode "png":getString())
    file:close()
  end
  print(("%d passed, %d failed"):format(passed, failed))
  return function() return failed == 0 and 0 or 1 end
end
