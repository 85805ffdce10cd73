/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/confirm.h"

#include <glib/gi18n.h>
#include <stdio.h>
#include <unistd.h>

#define ANSWER_BYTES_MAX 64

gboolean croft_confirm(const char *question, GError **error)
{
    char answer[ANSWER_BYTES_MAX];

    if (!isatty(STDIN_FILENO))
        return TRUE;
    printf(_("%s [y/N] "), question);
    fflush(stdout);
    if (fgets(answer, sizeof answer, stdin) != NULL && rpmatch(answer) == 1)
        return TRUE;
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("Nothing was deleted"));
}
