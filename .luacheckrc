std = "lua54"
max_line_length = 120

files["scripts/engines/flock"] = { std = "luajit+love" }
files["tests/love"] = { std = "luajit+love", globals = { "love" } }
