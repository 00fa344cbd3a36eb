/* Reading keys while the line editor has the terminal, and the signals that come meanwhile. */
#ifndef CLI_KEYBOARD_H
#define CLI_KEYBOARD_H

#include <stdbool.h>
#include <wchar.h>

/* Between these, the signals that concern a terminal wait for cli_read_key(). */
void cli_hold_signals(void);
void cli_release_signals(void);

/* Gives 0 and a key, -1 at the end of input, or the number of a signal that came first. */
int cli_read_key(wchar_t *key);
/* Whether another key is there already, as in the middle of a paste. */
bool cli_has_input(void);

#endif
