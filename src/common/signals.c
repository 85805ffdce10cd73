/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/signals.h"

#include <glib/gi18n.h>

gboolean croft_signal_parse(const char *text, int *number, GError **error)
{
    const char *name = g_ascii_strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    gint64 given = 0;

    g_ascii_string_to_signed(text, 10, 1, CROFT_SIGNAL_MAX, &given, NULL);
    for (int candidate = 1; candidate <= CROFT_SIGNAL_MAX; candidate++) {
        const char *known = sigabbrev_np(candidate);

        if (candidate == given || (known != NULL && g_ascii_strcasecmp(known, name) == 0)) {
            *number = candidate;
            return TRUE;
        }
    }

    g_autofree char *quoted = croft_quote(text);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("%s is not a signal: use a name such as TERM, or a number from 1 to %d"),
                      quoted, CROFT_SIGNAL_MAX);
}
