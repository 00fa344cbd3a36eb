/* The line editor. libedit moves, edits and draws; the keys for history, completion and pastes go to Lua. */
#include <dlfcn.h>
#include <histedit.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "keyboard.h"

/* clang-format off */
#define LIBEDIT(X) \
    X(el_init) X(el_set) X(el_wset) X(el_source) X(el_gets) X(el_push) X(el_line) X(el_wline) X(el_cursor) \
    X(el_insertstr) X(el_deletestr) X(el_resize) X(el_get)
/* clang-format on */

enum { PROMPT = 1, ON_KEY }; /* the arguments of edit() */
enum { CONTROL_C = 3, CONTROL_R = 18, ESCAPE = 27, CONTROL_UNDERSCORE = 31 };

/* A process has one terminal. */
static struct {
#define X(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses): it is a declarator */
    LIBEDIT(X)
#undef X
    EditLine *line;
    locale_t utf8;
    lua_State *L;
    const char *prompt;
    char other_prompt[512]; /* while there is one, every key goes to Lua */
    wchar_t grabbed;
    bool is_vi;
} editor;

/* libedit tells a function only the last character of its key, so the keys that go to Lua all differ in that. */
static const char *const BINDINGS[][2] = {
    {"^I", "tide-key"},           {"^C", "tide-key"},
    {"^R", "tide-key"},           {"^P", "tide-key"},
    {"^N", "tide-key"},           {"\\e[A", "tide-key"},
    {"\\e[B", "tide-key"},        {"\\eOA", "tide-key"},
    {"\\eOB", "tide-key"},        {"\\e[200~", "tide-key"},
    {"\\e^J", "tide-key"},        {"^W", "ed-delete-prev-word"},
    {"^U", "vi-kill-line-prev"},  {"\\e[3~", "ed-delete-next-char"},
    {"\\e[1~", "ed-move-to-beg"}, {"\\e[4~", "ed-move-to-end"},
    {"\\e[1;5C", "em-next-word"}, {"\\e[1;5D", "ed-prev-word"},
};

static char *give_prompt(EditLine *line)
{
    (void)line;
    return editor.other_prompt[0] ? editor.other_prompt : (char *)editor.prompt;
}

static void hold_terminal(bool is_held)
{
    if (is_held)
        cli_hold_signals();
    editor.el_set(editor.line, EL_PREP_TERM, is_held);
    (void)fputs(is_held ? "\033[?2004h" : "\033[?2004l", stdout); /* asks the terminal to mark pastes */
    (void)fflush(stdout);
    if (!is_held)
        cli_release_signals();
}

/* Ctrl-C becomes a key. False at the end of input. */
static bool next_key(wchar_t *key)
{
    for (int number; (number = cli_read_key(key)) != 0;) {
        if (number < 0)
            return false;
        if (number == SIGINT) {
            *key = CONTROL_C;
            break;
        }
        if (number == SIGWINCH) {
            editor.el_resize(editor.line);
            (void)fputs("\r\033[J", stdout);
        } else { /* it stops or ends the process, which should leave the terminal as it was found */
            hold_terminal(false);
            (void)raise(number);
            hold_terminal(true);
        }
        editor.el_set(editor.line, EL_REFRESH);
    }
    return true;
}

static int give_key(EditLine *line, wchar_t *key)
{
    (void)line;
    if (!next_key(key))
        return 0;
    if (editor.other_prompt[0]) {
        editor.grabbed = *key;
        *key = CONTROL_R;
    } else if (editor.is_vi && *key == ESCAPE && !cli_has_input()) {
        *key = CONTROL_UNDERSCORE; /* libedit would wait for the rest of an arrow's sequence */
    }
    return 1;
}

static void replace_line(const char *before, const char *after)
{
    const LineInfoW *now = editor.el_wline(editor.line);
    int length = (int)(now->lastchar - now->buffer);
    editor.el_cursor(editor.line, (int)(now->lastchar - now->cursor));
    editor.el_deletestr(editor.line, length);
    editor.el_insertstr(editor.line, after);
    editor.el_cursor(editor.line, (int)(now->buffer - now->cursor));
    editor.el_insertstr(editor.line, before);
}

static const char *string_field(lua_State *L, int table, const char *name)
{
    return lua_getfield(L, table, name) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
}

/* Takes the Lua function and the key. */
static int ask_lua(lua_State *L)
{
    const LineInfo *now = editor.el_line(editor.line);
    lua_pushfstring(L, "%U", (long)lua_tointeger(L, 2));
    lua_replace(L, 2);
    lua_pushlstring(L, now->buffer, (size_t)(now->cursor - now->buffer));
    lua_pushlstring(L, now->cursor, (size_t)(now->lastchar - now->cursor));
    lua_call(L, 3, 1);
    if (!lua_istable(L, 1))
        return 0;
    const char *before = string_field(L, 1, "before"), *after = string_field(L, 1, "after");
    const char *prompt = string_field(L, 1, "prompt"), *keys = string_field(L, 1, "keys");
    const char *listing = string_field(L, 1, "listing");
    (void)snprintf(editor.other_prompt, sizeof editor.other_prompt, "%s", prompt ? prompt : "");
    if (before)
        replace_line(before, after ? after : "");
    if (keys)
        editor.el_push(editor.line, keys);
    if (listing) {
        (void)printf("\n\033[J%s\n", listing);
        editor.el_set(editor.line, EL_REFRESH);
    }
    return 1;
}

/* An error must not jump through libedit. */
static unsigned char on_key(EditLine *line, wint_t key)
{
    (void)line;
    lua_State *L = editor.L;
    lua_pushcfunction(L, ask_lua);
    lua_pushvalue(L, ON_KEY);
    lua_pushinteger(L, editor.other_prompt[0] ? editor.grabbed : (wchar_t)key);
    editor.other_prompt[0] = '\0';
    bool is_done = lua_pcall(L, 2, 1, 0) == LUA_OK && !lua_isnil(L, -1);
    lua_pop(L, 1);
    return is_done ? CC_REFRESH : CC_REFRESH_BEEP;
}

/* ---- For Lua ---- */

static int edit(lua_State *L)
{
    editor.prompt = luaL_checkstring(L, PROMPT);
    luaL_checktype(L, ON_KEY, LUA_TFUNCTION);
    editor.L = L;
    editor.other_prompt[0] = '\0';
    locale_t usual = uselocale(editor.utf8);
    int count;
    hold_terminal(true);
    const char *text = editor.el_gets(editor.line, &count);
    hold_terminal(false);
    uselocale(usual);
    lua_pushstring(L, text);
    return 1;
}

static int read_key(lua_State *L)
{
    wchar_t key;
    if (!next_key(&key))
        return 0;
    lua_pushfstring(L, "%U", (long)key);
    return 1;
}

static int has_input(lua_State *L)
{
    lua_pushboolean(L, cli_has_input());
    return 1;
}

static bool load_library(void)
{
    void *library = dlopen(CLI_LIBEDIT, RTLD_LAZY | RTLD_LOCAL);
    bool is_whole = library != NULL;
#define X(name) is_whole = is_whole && (*(void **)&editor.name = dlsym(library, #name)) != NULL;
    LIBEDIT(X)
#undef X
    return is_whole;
}

static void configure(void)
{
    editor.el_set(editor.line, EL_EDITOR, "emacs");
    editor.el_set(editor.line, EL_PROMPT_ESC, give_prompt, '\1');
    editor.el_wset(editor.line, EL_GETCFN, give_key);
    editor.el_wset(editor.line, EL_ADDFN, L"tide-key", L"History, completion and pastes", on_key);
    editor.el_source(editor.line, NULL); /* first, since choosing vi's keys there resets every binding */
    const char *style = "";
    editor.el_get(editor.line, EL_EDITOR, &style);
    editor.is_vi = strcmp(style, "vi") == 0;
    for (size_t i = 0; i < sizeof BINDINGS / sizeof BINDINGS[0]; i++) {
        editor.el_set(editor.line, EL_BIND, BINDINGS[i][0], BINDINGS[i][1], NULL);
        editor.el_set(editor.line, EL_BIND, "-a", BINDINGS[i][0], BINDINGS[i][1], NULL);
    }
    if (!editor.is_vi)
        return;
    editor.el_set(editor.line, EL_BIND, "^_", "vi-command-mode", NULL);
    editor.el_set(editor.line, EL_BIND, "-a", "k", "tide-key", NULL);
    editor.el_set(editor.line, EL_BIND, "-a", "j", "tide-key", NULL);
}

/* Text is UTF-8 whatever the environment says, as is all that Tide prints. The script's own locale stays as it is. */
int cli_open_editor(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"edit", edit}, {"read_key", read_key}, {"has_input", has_input}, {NULL, NULL}};
    if (!editor.line && load_library()) {
        editor.utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
        if (!editor.utf8)
            editor.utf8 = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
        locale_t usual = uselocale(editor.utf8);
        editor.line = editor.el_init("tide", stdin, stdout, stderr);
        if (editor.line)
            configure();
        uselocale(usual);
    }
    if (!editor.line)
        return 0;
    luaL_newlib(L, functions);
    return 1;
}
