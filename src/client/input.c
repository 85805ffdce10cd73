/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/input.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "client/local.h"
#include "common/file.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define READ_SIZE 4096

static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static struct termios echoing;

const char *croft_input_skip_mark(const char *text)
{
    return g_str_has_prefix(text, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text;
}

static char *read_text(int fd, const char *name, gboolean is_line, gsize bytes_max, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *quoted = croft_quote(name);
    char part[READ_SIZE];
    gssize n = -1;

    while (fd >= 0 && text->len <= bytes_max && (n = read(fd, part, sizeof part)) > 0) {
        g_string_append_len(text, part, n);
        if (is_line && part[n - 1] == '\n')
            break;
    }
    if (n < 0)
        croft_local_fail(error, _("Cannot read"), name);
    else if (text->len > bytes_max)
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s holds more than %zu bytes"), quoted,
                   (size_t)bytes_max);
    else if (!g_utf8_validate_len(text->str, text->len, NULL))
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s is not UTF-8 text"), quoted);
    else
        return g_strdup(croft_input_skip_mark(text->str));
    return NULL;
}

char *croft_input_read_file(const char *path, gsize bytes_max, GError **error)
{
    if (g_str_equal(path, "-"))
        return read_text(STDIN_FILENO, "stdin", FALSE, bytes_max, error);

    croft_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    return read_text(fd, path, FALSE, bytes_max, error);
}

static void restore_echo(int number)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &echoing);
    signal(number, SIG_DFL);
    raise(number);
}

static char *read_unseen(const char *prompt, gsize bytes_max, GError **error)
{
    struct sigaction displaced[G_N_ELEMENTS(fatal)];
    struct termios silent = echoing;

    for (gsize i = 0; i < G_N_ELEMENTS(fatal); i++) {
        sigaction(fatal[i], NULL, &displaced[i]);
        if (displaced[i].sa_handler != SIG_IGN)
            signal(fatal[i], restore_echo);
    }
    silent.c_lflag = (silent.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    tcsetattr(STDIN_FILENO, TCSADRAIN, &silent);
    fputs(prompt, stderr);

    char *line = read_text(STDIN_FILENO, "stdin", TRUE, bytes_max, error);
    /* The rest of a paste of several lines must not reach the shell. */
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &echoing);
    for (gsize i = 0; i < G_N_ELEMENTS(fatal); i++)
        sigaction(fatal[i], &displaced[i], NULL);
    return line;
}

char *croft_input_read_secret(const char *prompt, gsize bytes_max, GError **error)
{
    char *text = tcgetattr(STDIN_FILENO, &echoing) == 0
                     ? read_unseen(prompt, bytes_max, error)
                     : croft_input_read_file("-", bytes_max, error);

    for (gsize end = text != NULL ? strlen(text) : 0; end > 0 && strchr("\r\n", text[end - 1]);)
        text[--end] = '\0';
    return text;
}
