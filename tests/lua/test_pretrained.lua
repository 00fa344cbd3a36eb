-- The scripts that run published models, without any published weights: the tokenizer's rules, sampling, fetching and
-- errors. .ci/pretrained compares their results with PyTorch's.
local lu = require "luaunit"
local tide = require "tide"
local check = require "support.check"
local shell = require "support.shell"

local MODELS = shell.absolute((arg[0]:match "^(.*)/" or ".") .. "/../scripts/models")
local BAD = "\239\191\189"

local suite = { cpu_only = true }

local function module(name)
  for _, library in ipairs { "argparse", "cjson", "rex_pcre2" } do
    lu.skipIf(not pcall(require, library), ("the Lua library %s is not installed"):format(library))
  end
  local path = package.path
  package.path = MODELS .. "/?.lua;" .. path
  local loaded = require(name)
  package.path = path
  return loaded
end

local VOCABULARY = { "a", "b", "c", "Ġ", "Ã", "©", "bc", "ab", "aa", "Ġa", "<|endoftext|>" }

--- A GPT-2 of one layer that sees 8 tokens, and whose likeliest token is always `favourite`.
local function write_gpt2(name, favourite, change)
  local vocabulary, weights = {}, { ["wte.weight"] = tide.zeros(#VOCABULARY, 2), ["wpe.weight"] = tide.zeros(8, 2) }
  for token, spelling in ipairs(VOCABULARY) do
    vocabulary[spelling] = token - 1
  end
  for layer, shape in pairs { ["h.0.ln_1"] = { 2 }, ["h.0.ln_2"] = { 2 }, ln_f = { 2 }, ["h.0.attn.c_attn"] = { 2, 6 },
    ["h.0.attn.c_proj"] = { 2, 2 }, ["h.0.mlp.c_fc"] = { 2, 8 }, ["h.0.mlp.c_proj"] = { 8, 2 } } do
    weights[layer .. ".weight"], weights[layer .. ".bias"] = tide.zeros(shape), tide.ones(shape[#shape])
  end
  weights["wte.weight"][favourite] = 1
  local config = { model_type = "gpt2", n_embd = 2, n_head = 1, n_layer = 1, n_positions = 8, vocab_size = #VOCABULARY }
  if change then change(weights, config) end
  shell.run { "mkdir", "-p", shell.path(name) }
  shell.write(name .. "/config.json", module "cjson".encode(config))
  shell.write(name .. "/vocab.json", module "cjson".encode(vocabulary))
  shell.write(name .. "/merges.txt", "#version: 0.2\r\nb c\r\na b\r\na a\r\nĠ a\r\n")
  tide.save(shell.path(name .. "/model.safetensors"), weights)
  return shell.path(name)
end

--- Runs a script with an empty cache of models, and with no programs but a client that runs `words.client`, if given.
local function run(script, words)
  module "pretrained.hub"
  local programs = shell.path "programs"
  shell.run { "mkdir", "-p", programs }
  os.remove(programs .. "/hf")
  if words.client then shell.run { "chmod", "+x", shell.write("programs/hf", "#!/bin/sh\n" .. words.client) } end
  local with_path = 'program=$(command -v "$1"); shift; PATH=$0 exec "$program" "$@"'
  local line = { MODELS .. script, launcher = { "HF_HUB_CACHE=" .. shell.path "hub", "sh", "-c", with_path, programs } }
  for _, word in ipairs(words) do
    line[#line + 1] = word
  end
  line.input = words.input
  return shell.lua(line)
end

local function prints(words, output)
  local outcome = run("/gpt2.lua", words)
  lu.assertEquals({ outcome.status, outcome.output }, { 0, output }, outcome.errors)
end

local function refuses(script, words, ...)
  local outcome = run(script, words)
  lu.assertEquals({ outcome.status, outcome.output }, { 1, "" })
  lu.assertNotStrContains(outcome.errors, "traceback")
  for _, part in ipairs { ... } do
    lu.assertStrContains(outcome.errors, part)
  end
end

function suite.test_words_are_split_by_unicode_classes()
  for text, wanted in pairs {
    ["I'll say it's O'Neil'S"] = "I|'ll| say| it|'s| O|'|Neil|'|S",
    ["x²=3.14 ٣½"] = "x|²|=|3|.|14| ٣½",
    ["naïve 東京、Жук🙂!"] = "naïve| 東京|、|Жук|🙂!",
    ["a   b\n\nc  "] = "a|  | b|\n|\n|c|  ",
    ["e\204\129\194\160!\225\160\142"] = "e|\204\129|\194\160|!\225\160\142", -- an accent, a space, and no space
  } do
    local words = {}
    for word in module "pretrained.bpe".words(text) do
      words[#words + 1] = word
    end
    lu.assertEquals(table.concat(words, "|"), wanted)
  end
end

function suite.test_pairs_merge_in_the_order_learnt_and_from_the_left()
  local tokenizer = module "pretrained.bpe".load(write_gpt2("merges", 1))
  lu.assertEquals(tokenizer:encode "abc", { 1, 7 })
  lu.assertEquals(tokenizer:encode "aaa ab", { 9, 1, 4, 8 })
  lu.assertEquals(tokenizer:encode "é<|endoftext|> a<|endoftext|>", { 5, 6, 11, 10, 11 })
  lu.assertEquals(tokenizer:encode "", {})
  lu.assertErrorMsgContains("not UTF-8", tokenizer.encode, tokenizer, "caf\233")
  lu.assertErrorMsgContains("vocab.json has no 'z'", tokenizer.encode, tokenizer, "z")
end

function suite.test_a_stream_gives_only_whole_characters()
  local stream = module "pretrained.utf8_stream".new()
  lu.assertEquals({ stream "a\240\159", stream "\153", stream "\130b\230", stream(nil) }, { "a", "", "🙂b", BAD })
  lu.assertEquals(stream "\230\157x\128", BAD .. "x" .. BAD)
  lu.assertEquals(stream "\192\175 \237\160\128 \244\144", ("%s %s %s"):format(BAD:rep(2), BAD:rep(3), BAD:rep(2)))
end

function suite.test_sampling_draws_with_the_chances_that_its_settings_leave()
  local logits, draws = tide.tensor { 0.1, 0.4, 0.2, 0.3 }:log(), 1500
  for settings, wanted in pairs {
    [{}] = { 0, 1, 0, 0 },
    [{ temperature = 0, top_k = 3 }] = { 0, 1, 0, 0 },
    [{ temperature = 1e-300 }] = { 0, 1, 0, 0 },
    [{ top_p = 0 }] = { 0, 1, 0, 0 },
    [{ temperature = 0.5 }] = { 1 / 30, 16 / 30, 4 / 30, 9 / 30 },
    [{ top_k = 9 }] = { 0.1, 0.4, 0.2, 0.3 },
    [{ top_p = 0.75 }] = { 0, 4 / 9, 2 / 9, 3 / 9 },
    [{ top_k = 3, top_p = 0.75 }] = { 0, 4 / 7, 0, 3 / 7 },
  } do
    settings.seed = 1
    local choose, shares = module "pretrained.sampler" (settings), { 0, 0, 0, 0 }
    for _ = 1, draws do
      local token = choose(logits)
      shares[token] = shares[token] + 1 / draws
    end
    check.lists(shares, wanted, 0.04)
  end
end

function suite.test_text_comes_until_the_count_or_its_end()
  local folder = write_gpt2("it's a $model", 7)
  prints({ "--model", folder, "--tokens", "3", "é" }, "ébcbcbc\n")
  prints({ "--model", folder, "--tokens", "8" }, ("bc"):rep(8) .. "\n")
  prints({ "--model", folder, "--tokens", "0", "abc" }, "abc\n")
  prints({ "--model", folder, "--tokens", "1", "-", input = "cccccccc" }, "ccccccccbc\n")
  prints({ "--model", write_gpt2("ends", 11), "--tokens", "3", "a" }, "a\n")
  prints({ "--model", write_gpt2("halves", 5), "--tokens", "2", "a" }, "a" .. BAD:rep(2) .. "\n")
  refuses("/gpt2.lua", { "--model", folder, "--tokens", "3", "ccccccc" }, "has 7 tokens", "room for 2 more, not 3")
  refuses("/gpt2.lua", { "--model", folder, "--tokens", "1.5" }, "'1.5' is not a whole number")
  refuses("/gpt2.lua", { "--model", folder, "--device", "gpu" }, "gpu")
end

function suite.test_output_that_cannot_be_written_is_an_error()
  local full = io.open("/dev/full", "r")
  lu.skipIf(not (full and full:close()), "the system has no /dev/full")
  local outcome = shell.lua { MODELS .. "/gpt2.lua", "--model", write_gpt2("full", 1), "--tokens", "1",
    launcher = { "sh", "-c", 'exec "$@" >/dev/full', "sh" } }
  lu.assertEquals(outcome.status, 1)
  lu.assertStrContains(outcome.errors, "cannot write the output")
end

function suite.test_a_name_is_fetched_by_the_client_unless_it_is_in_the_cache()
  local log = shell.path "asked"
  local client = ("echo \"$@\" >'%s'; echo '%s'"):format(log, write_gpt2("fetched", 2))
  prints({ "--model", "owner/tiny-1.0", "--tokens", "1", client = client }, "b\n")
  lu.assertEquals(shell.read(log),
    "download owner/tiny-1.0 config.json model.safetensors vocab.json merges.txt --quiet\n")
  write_gpt2("hub/models--owner--kept/snapshots/c0ffee", 3)
  shell.run { "mkdir", shell.path "hub/models--owner--kept/refs" }
  shell.write("hub/models--owner--kept/refs/main", "c0ffee")
  prints({ "--model", "owner/kept", "--tokens", "1" }, "c\n")
  os.remove(shell.path "fetched/merges.txt")
  refuses("/gpt2.lua", { "--model", "owner/tiny", client = client }, "the model owner/tiny has no merges.txt")
end

function suite.test_a_model_that_cannot_be_had_says_what_to_do()
  refuses("/gpt2.lua", {}, "distilbert/distilgpt2 is not a folder", "pip install huggingface_hub")
  refuses("/gpt2.lua", { "--model", "" }, "neither a folder nor a model's name")
  refuses("/gpt2.lua", { "--model", shell.write("model.safetensors", "") }, "is a file; give the folder")
  refuses("/resnet.lua", { "a.png", client = "exit 1" }, "hf could not fetch", "check the name")
  for _, name in ipairs { "a/b; echo c", "$(echo a)/b", 'a"/b', "-a/b", "a/b/c", "./nowhere" } do
    refuses("/gpt2.lua", { "--model=" .. name, client = "exit 1" }, "neither a folder nor a model's name")
  end
end

function suite.test_a_folder_that_is_wrong_says_what_to_do()
  for part, change in pairs {
    ["has no tensor h.0.ln_2.bias; take it and config.json"] = function(w) w["h.0.ln_2.bias"] = nil end,
    ["wpe.weight is [8, 2], not [9, 2]"] = function(_, c) c.n_positions = 9 end,
    ["model_type = bert, not gpt2; choose"] = function(_, c) c.model_type = "bert" end,
    ["tie_word_embeddings = false"] = function(_, c) c.tie_word_embeddings = false end,
    ["n_layer as nil"] = function(_, c) c.n_layer = nil end,
    ["3 heads do not divide"] = function(_, c) c.n_head = 3 end,
  } do
    refuses("/gpt2.lua", { "--model", write_gpt2("wrong", 1, change) }, part)
  end
  local folder = write_gpt2("wrong", 1)
  refuses("/resnet.lua", { "--model", folder, "a.png" }, "architecture = nil", "timm/resnet18.a1_in1k")
  shell.write("wrong/model.safetensors", shell.read(folder .. "/model.safetensors"):sub(1, -5))
  refuses("/gpt2.lua", { "--model", folder }, "cut short", "fetch it again")
  shell.write("wrong/config.json",
    '{ "architecture": "resnet18", "num_classes": 2, "pretrained_cfg": { "crop_pct": 2 } }')
  refuses("/resnet.lua", { "--model", folder, "a.png" }, "change its pretrained_cfg")
  shell.write("wrong/config.json", "<html>")
  refuses("/gpt2.lua", { "--model", folder }, "config.json is not a JSON object", "fetch it again")
  os.remove(folder .. "/vocab.json")
  refuses("/gpt2.lua", { "--model", folder }, "has no vocab.json", "hf download")
end

function suite.test_a_picture_is_scaled_and_cropped_at_its_centre()
  local settings = { input_size = { 3, 2, 2 }, crop_pct = 1, mean = { 0, 0, 0 }, std = { 1, 1, 1 } }
  local grey = tide.tensor({ 0, 0, 0, 80, 160, 160, 160, 0 }, { dtype = "uint8" }):reshape(8, 1):expand(4, 8, 1)
  -- Halving by a triangle weighs four pixels by 1, 3, 3 and 1 eighths.
  local row = { 50 / 255, 150 / 255 }
  check.tensor(module "pretrained.image".preparer(settings)(grey), { { row, row }, { row, row }, { row, row } },
    "float32", 1e-6)
end

return suite
