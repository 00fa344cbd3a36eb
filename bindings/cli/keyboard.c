#include "keyboard.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/select.h>
#include <unistd.h>

#include "command.h"

/* SIGINT has a handler already. */
static const int SIGNALS[] = {SIGWINCH, SIGTSTP, SIGTERM, SIGHUP, SIGQUIT};
enum { SIGNAL_COUNT = sizeof SIGNALS / sizeof SIGNALS[0] };

static volatile sig_atomic_t has_come[SIGNAL_COUNT];
static struct sigaction usual_actions[SIGNAL_COUNT];
static sigset_t usual_mask;

static void note_signal(int number)
{
    for (int i = 0; i < SIGNAL_COUNT; i++)
        if (SIGNALS[i] == number)
            has_come[i] = 1;
}

void cli_hold_signals(void)
{
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    for (int i = 0; i < SIGNAL_COUNT; i++)
        sigaddset(&held, SIGNALS[i]);
    sigprocmask(SIG_BLOCK, &held, &usual_mask);
    for (int i = 0; i < SIGNAL_COUNT; i++)
        sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = note_signal}, &usual_actions[i]);
}

void cli_release_signals(void)
{
    for (int i = 0; i < SIGNAL_COUNT; i++)
        sigaction(SIGNALS[i], &usual_actions[i], NULL);
    sigprocmask(SIG_SETMASK, &usual_mask, NULL);
}

static int take_signal(void)
{
    for (int i = 0; i < SIGNAL_COUNT; i++)
        if (has_come[i]) {
            has_come[i] = 0;
            return SIGNALS[i];
        }
    return cli_take_interrupt() ? SIGINT : 0;
}

/* When there is input too, pselect leaves a signal waiting, though it came first. */
static bool await_byte(void)
{
    fd_set input;
    sigset_t held;
    FD_ZERO(&input);
    FD_SET(STDIN_FILENO, &input);
    bool has_byte = pselect(STDIN_FILENO + 1, &input, NULL, NULL, NULL, &usual_mask) >= 0 || errno != EINTR;
    sigprocmask(SIG_SETMASK, &usual_mask, &held);
    sigprocmask(SIG_SETMASK, &held, NULL);
    return has_byte;
}

/* A byte at a time, so that what is typed ahead stays there for a script's io.read. */
int cli_read_key(wchar_t *key)
{
    static mbstate_t partial;
    for (bool has_byte = false;; has_byte = await_byte()) {
        int number = take_signal();
        if (number != 0)
            return number;
        if (!has_byte)
            continue;
        char byte;
        if (read(STDIN_FILENO, &byte, 1) != 1)
            return -1;
        size_t length = mbrtowc(key, &byte, 1, &partial);
        if (length == (size_t)-1) { /* what came before was no character, but this may start one */
            partial = (mbstate_t){0};
            length = mbrtowc(key, &byte, 1, &partial);
        }
        if (length <= 1)
            return 0;
        if (length == (size_t)-1)
            partial = (mbstate_t){0};
    }
}

bool cli_has_input(void)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0;
}
