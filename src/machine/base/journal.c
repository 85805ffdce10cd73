/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/journal.h"

#include <syslog.h>

#include "machine/base/operation.h"

void croft_journal_notice(const char *id, const char *sandbox, const char *format, ...)
{
    const CroftActor *actor = croft_actor_get();
    g_autoptr(GString) message = g_string_new(NULL);
    va_list args;

    va_start(args, format);
    g_string_append_vprintf(message, format, args);
    va_end(args);
    /* For those who search the text. */
    if (actor->request_id[0] != '\0')
        g_string_append_printf(message, " (request %s)", actor->request_id);

    GLogField fields[] = {
        {"MESSAGE", message->str, -1},
        {"MESSAGE_ID", id, -1},
        {"PRIORITY", G_STRINGIFY(LOG_NOTICE), -1},
        {"GLIB_DOMAIN", G_LOG_DOMAIN, -1},
        {"CROFT_SANDBOX", sandbox, -1},
        {"CROFT_REQUEST_ID", actor->request_id, -1},
        {"CROFT_KEY", actor->key, -1},
    };
    gsize count = 0;
    for (gsize i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (fields[i].value != NULL && *(const char *)fields[i].value != '\0')
            fields[count++] = fields[i];
    }
    g_log_structured_array(G_LOG_LEVEL_MESSAGE, fields, count);
}
