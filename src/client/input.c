/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/input.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "client/local.h"
#include "common/file.h"
#include "common/text.h"

static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static struct termios saved_terminal;

/* Takes @read, which is what croft_fd_read() has just returned. */
static char *decode(GString *read, const char *name, gsize bytes_max, GError **error)
{
    g_autoptr(GString) bytes = read;
    guint line;

    if (bytes == NULL && errno != EFBIG) {
        croft_local_fail(error, _("Cannot read"), name);
        return NULL;
    }

    g_autofree char *quoted = croft_quote(name);
    if (bytes == NULL) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s holds more than %zu bytes"), quoted,
                   (size_t)bytes_max);
        return NULL;
    }

    char *text = croft_text_decode(bytes->str, bytes->len, &line, error);
    if (text == NULL)
        g_prefix_error(error, _("%s, line %u: "), quoted, line);
    return text;
}

char *croft_input_read_file(const char *path, gsize bytes_max, GError **error)
{
    if (g_str_equal(path, "-"))
        return decode(croft_fd_read(STDIN_FILENO, bytes_max, FALSE), "stdin", bytes_max, error);
    return decode(croft_file_read(path, 0, bytes_max), path, bytes_max, error);
}

char *croft_input_read_line(const char *prompt, gsize bytes_max, GError **error)
{
    fputs(prompt, stderr);

    char *line = decode(croft_fd_read(STDIN_FILENO, bytes_max, TRUE), "stdin", bytes_max, error);
    return line != NULL ? g_strstrip(line) : NULL;
}

static void restore_echo(int number)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_terminal);
    signal(number, SIG_DFL);
    raise(number);
}

static char *read_without_echo(const char *prompt, gsize bytes_max, GError **error)
{
    struct sigaction old_actions[G_N_ELEMENTS(fatal)];
    struct termios silent = saved_terminal;

    for (gsize i = 0; i < G_N_ELEMENTS(fatal); i++) {
        sigaction(fatal[i], NULL, &old_actions[i]);
        if (old_actions[i].sa_handler != SIG_IGN)
            signal(fatal[i], restore_echo);
    }
    silent.c_lflag = (silent.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    tcsetattr(STDIN_FILENO, TCSADRAIN, &silent);
    fputs(prompt, stderr);

    char *line = decode(croft_fd_read(STDIN_FILENO, bytes_max, TRUE), "stdin", bytes_max, error);
    /* The rest of a paste of several lines must not reach the shell. */
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_terminal);
    for (gsize i = 0; i < G_N_ELEMENTS(fatal); i++)
        sigaction(fatal[i], &old_actions[i], NULL);
    return line;
}

char *croft_input_read_secret(const char *prompt, gsize bytes_max, GError **error)
{
    char *text = tcgetattr(STDIN_FILENO, &saved_terminal) == 0
                     ? read_without_echo(prompt, bytes_max, error)
                     : croft_input_read_file("-", bytes_max, error);

    for (gsize end = text != NULL ? strlen(text) : 0; end > 0 && strchr("\r\n", text[end - 1]);)
        text[--end] = '\0';
    return text;
}
