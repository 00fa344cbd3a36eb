-- Finds a published model's files, and reads its configuration and its weights.
local tide = require "tide"
local need = require "pretrained.need"

local hub = {}

local AGAIN = "fetch it again with 'hf download --force-download'"

local function fail(...) error(string.format(...), 0) end

local function exists(path)
  local file = io.open(path)
  if file then file:close() end
  return file ~= nil
end

---Windows cannot open a folder, so there it is known by what it holds.
local function is_folder(path) return path ~= "" and (exists(path .. "/.") or exists(path .. "/config.json")) end

local function first_missing(folder, files)
  for _, name in ipairs(files) do
    if not exists(folder .. "/" .. name) then return name end
  end
end

---@param path string
---@return string
function hub.read(path)
  local file, problem = io.open(path, "rb")
  if not file then error(problem, 0) end
  local bytes, cause = file:read "*a"
  file:close()
  return bytes or fail("%s: %s", path, cause)
end

---Where the client keeps a model that it has fetched. Looking there saves starting Python and asking the hub.
local function cached_folder(name)
  local home = os.getenv "HOME" or os.getenv "USERPROFILE" or "."
  local cache = os.getenv "HF_HUB_CACHE" or
    (os.getenv "HF_HOME" or (os.getenv "XDG_CACHE_HOME" or home .. "/.cache") .. "/huggingface") .. "/hub"
  local model = ("%s/models--%s"):format(cache, (name:gsub("/", "--")))
  return exists(model .. "/refs/main") and model .. "/snapshots/" .. hub.read(model .. "/refs/main"):match "%x*"
end

---No shell gives a meaning to any character of such a name, and no program takes it for an option.
local function is_model_name(word) return word:find "^[%w_][%w_.-]*$" or word:find "^[%w_][%w_.-]*/[%w_.-]+$" end

local function download(name, files)
  if not io.popen then fail("this Lua cannot start 'hf download %s'; run that, and give the folder", name) end
  local probe = assert(io.popen(package.config:sub(1, 1) == "/" and "command -v hf" or "where hf"))
  local client = probe:read "*l"
  probe:close()
  if not client then
    fail("%s is not a folder, and fetching a model of that name needs the Hugging Face hub's client, hf; " ..
      "run 'pip install huggingface_hub', or give a folder with %s", name, table.concat(files, ", "))
  end
  local line = ('hf download "%s" "%s" --quiet'):format(name, table.concat(files, '" "'))
  io.stderr:write("Running ", line, "\n")
  local pipe = assert(io.popen(line))
  local folder = pipe:read "*a":match "([^\r\n]+)%s*$"
  -- LuaJIT gives no exit status, so the folder has to show too that all went well.
  if not (pipe:close() and folder and is_folder(folder)) then
    fail("%s is not a folder, and hf could not fetch a model of that name; check the name and the network", name)
  end
  return folder
end

---@param source string a folder, or a model's name on the Hugging Face hub
---@param files string[] two or more, that it must have
---@return string folder
function hub.find(source, files)
  if is_folder(source) then
    local missing = first_missing(source, files)
    if not missing then return source end
    fail("the folder %s has no %s; fetch it with 'hf download NAME %s --local-dir FOLDER'", source, missing, missing)
  end
  if exists(source) then fail("%s is a file; give the folder that has %s", source, table.concat(files, ", ")) end
  if not is_model_name(source) then fail("'%s' is neither a folder nor a model's name, as in owner/model", source) end
  local folder = cached_folder(source)
  if folder and not first_missing(folder, files) then return folder end
  folder = download(source, files)
  local missing = first_missing(folder, files)
  if missing then fail("the model %s has no %s; choose one with %s", source, missing, table.concat(files, ", ")) end
  return folder
end

local function json() return need("cjson.safe", "lua-cjson", "lua-cjson") end

local function drop_nulls(object, null)
  for key, value in pairs(object) do
    if value == null then object[key] = nil end
    if type(value) == "table" then drop_nulls(value, null) end
  end
  return object
end

---@param path string
---@return table
function hub.json(path)
  local object, problem = json().decode(hub.read(path))
  if type(object) ~= "table" then fail("%s is not a JSON object (%s); %s", path, problem or type(object), AGAIN) end
  return object
end

---@param folder string
---@return table config in which null is nil
function hub.config(folder) return drop_nulls(hub.json(folder .. "/config.json"), json().null) end

---@param config table
---@param key string
---@param default integer?
---@return integer
function hub.size(config, key, default)
  local size = config[key] or default
  if type(size) == "number" and size >= 1 and size < 2 ^ 31 and size % 1 == 0 then return math.floor(size) end
  error(("config.json gives %s as %s, not a size; %s"):format(key, tostring(size), AGAIN), 0)
end

---@alias pretrained.Take fun(name: string, shape: integer[]): tide.Tensor

---Loads a folder's weights as float32, and builds a model that takes them by name. They are never copied, and what the
---model does not take is freed.
---@generic Model
---@param folder string
---@param options { device: string?, prefix: string? } some files put the prefix before each name, and others do not
---@param build fun(take: pretrained.Take): Model
---@return Model
function hub.build(folder, options, build)
  local path = folder .. "/model.safetensors"
  local loaded, tensors = pcall(tide.load, path, { device = options.device, dtype = "float32" })
  if not loaded then
    local problem = tostring(tensors)
    fail((problem:find "cut short" or problem:find "damaged") and "%s; " .. AGAIN or "%s", problem)
  end
  local model = build(function(name, shape)
    local key = tensors[name] and name or (options.prefix or "") .. name
    local tensor, advice = tensors[key], "take it and config.json from one model, of the kind that this script runs"
    if not tensor then fail("%s has no tensor %s; %s", path, name, advice) end
    local has, needs = table.concat(tensor.shape, ", "), table.concat(shape, ", ")
    if has ~= needs then fail("in %s, %s is [%s], not [%s]; %s", path, key, has, needs, advice) end
    tensors[key] = nil
    return tensor
  end)
  for _, unused in pairs(tensors) do
    unused:free()
  end
  tide.empty_cache()
  return model
end

return hub
