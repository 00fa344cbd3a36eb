-- What saving does to the file system.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local files = require "support.files"
local shell = require "support.shell"

local suite = { cpu_only = true }

local folders = 0

local function sh(folder, script)
  local child = shell.run { "sh", "-ec", script, folder = folder }
  lu.assertEquals(child.status, 0, child.errors)
  return child.output
end

local function new_folder(script)
  folders = folders + 1
  local folder = shell.path("saving" .. folders)
  sh(".", "mkdir " .. folder)
  sh(folder, script or "")
  return folder
end

--- Runs Lua in a folder. `start` is shell commands, the last of which is given the interpreter to run.
local function child(folder, start, code)
  code = "tide = require 'tide' " .. code
  return shell.run { "sh", "-c", start .. ' "$0" -e "$1"', shell.lua_command(), code, folder = folder }
end

for _, format in ipairs { "npy", "npz", "safetensors", "csv" } do
  local name = "a." .. format
  local save = ("local x = tide.rand(100, 300) tide.save('%s', %s)"):format(name,
    (format == "npy" or format == "csv") and "x" or "{ x = x }")

  suite["test_a_full_disk_leaves_the_old_file_and_no_other_with_" .. format] = function()
    files.need(format)
    local folder = new_folder("echo old >" .. name)
    local full = child(folder, "trap '' XFSZ; ulimit -f 20; exec", save)
    lu.assertStrContains(full.errors, "save: " .. name .. ": File too large")
    lu.assertEquals(sh(folder, "ls -A; cat " .. name), name .. "\nold\n")
  end

  suite["test_a_kill_halfway_leaves_the_old_file_with_" .. format] = function()
    files.need(format)
    local folder = new_folder("echo old >" .. name)
    lu.assertStrContains(child(folder, "ulimit -c 0; ulimit -f 20; exec", save).status, "signal")
    lu.assertEquals(sh(folder, "cat " .. name), "old\n")
  end
end

function suite.test_a_refused_value_leaves_the_old_file_and_no_other()
  local folder = new_folder "echo old >a.csv"
  check.fails(function() tide.save(folder .. "/a.csv", tide.ones(1, 1, 1)) end, "2 dims")
  check.fails(function() tide.save(folder .. "/b.csv", tide.ones(1, 1, 1)) end, "2 dims")
  lu.assertEquals(sh(folder, "ls -A; cat a.csv"), "a.csv\nold\n")
end

function suite.test_a_new_file_obeys_the_umask_and_an_old_one_keeps_its_permissions()
  local folder = new_folder "echo old >old.csv; chmod 606 old.csv"
  lu.assertEquals(child(folder, "umask 027; exec", "tide.save('old.csv', 1) tide.save('new.csv', 2)").errors, "")
  lu.assertEquals(sh(folder, "ls -A; stat -c %a old.csv new.csv; cat old.csv new.csv"),
    "new.csv\nold.csv\n606\n640\n1\n2\n")
end

function suite.test_an_old_file_keeps_its_owner()
  if sh(".", "id -u") ~= "0\n" then lu.skip "only root can make a file for another user" end
  local folder = new_folder "echo old >a.csv; chown 1234:5678 a.csv"
  tide.save(folder .. "/a.csv", 1)
  lu.assertEquals(sh(folder, "stat -c %u:%g a.csv; cat a.csv"), "1234:5678\n1\n")
end

function suite.test_a_read_only_file_is_not_replaced()
  local start = sh(".", "id -u") == "0\n" and "exec setpriv --bounding-set=-dac_override" or "exec"
  local folder = new_folder "echo old >a.csv; chmod 444 a.csv"
  if shell.run { "sh", "-c", start .. " test ! -w a.csv", folder = folder }.status ~= 0 then
    lu.skip "root can write to any file, and setpriv cannot take that away here"
  end
  lu.assertStrContains(child(folder, start, "tide.save('a.csv', 1)").errors, "a.csv: Permission denied")
  lu.assertEquals(sh(folder, "ls -A; cat a.csv"), "a.csv\nold\n")
end

function suite.test_symbolic_links_are_followed_and_stay()
  local folder = new_folder [[
    mkdir runs; echo old >runs/1
    ln -s 1 runs/last; ln -s runs/last a.csv; ln -s "$PWD/runs/2" b.csv]]
  tide.save(folder .. "/a.csv", 1)
  tide.save(folder .. "/b.csv", 2)
  lu.assertEquals(sh(folder, "readlink a.csv; test -L b.csv; ls -A runs; cat runs/1 runs/2"),
    "runs/last\n1\n2\nlast\n1\n2\n")
end

function suite.test_a_path_that_cannot_be_a_file_is_an_error()
  local folder = new_folder "mkdir folder.npy; mkfifo pipe.npy; ln -s loop.npy loop.npy"
  for name, cause in pairs {
    folder = "not a regular file",
    pipe = "not a regular file",
    loop = "symbolic links",
    ["no/a"] = "No such file",
    [("x"):rep(5000)] = "too long",
  } do
    check.fails(function() tide.save(folder .. "/" .. name .. ".npy", 1) end, ".npy: ", cause)
  end
  lu.assertEquals(sh(folder, "ls -A"), "folder.npy\nloop.npy\npipe.npy\n")
end

for _, format in ipairs { "npz", "safetensors" } do
  suite["test_the_bytes_depend_on_nothing_but_the_values_with_" .. format] = function()
    files.need(format)
    local code = "local t = {} for i = %s do t['n' .. i] = i end io.write(tide.encode(t, '" .. format .. "'))"
    local first = child(".", "TZ=UTC0 exec", code:format "1, 30")
    lu.assertEquals(child(".", "TZ=EAST-13 exec", code:format "30, 1, -1"),
      { status = 0, output = first.output, errors = "" })
    check.tensor(tide.decode(first.output, format).n30, 30)
    if format == "npz" then lu.assertEquals({ string.unpack("<I2I2", first.output, 11) }, { 0, 33, 15 }) end -- 1980
  end
end

function suite.test_a_ring_of_links_or_a_path_that_is_too_long_is_an_error()
  local folder = new_folder "ln -s b.npy a.npy; ln -s a.npy b.npy"
  check.fails(function() tide.save(folder .. "/a.npy", tide.ones(1)) end, "a.npy", "symbolic links")
  check.fails(function() tide.save(("long/"):rep(1000) .. "a.npy", tide.ones(1)) end, "a.npy", "too long")
  lu.assertEquals(sh(folder, "ls -A"), "a.npy\nb.npy\n")
end

return suite
