/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* HAProxy 2.6 does not say how a reload went, so we watch the master's counters. */
#include "edge/reload.h"

#include <gio/gunixsocketaddress.h>
#include <glib/gi18n.h>

#define ANSWER_BYTES_MAX 4096
#define ANSWER_SECONDS 5
#define RETRY_MS 20

typedef struct {
    guint64 reloads;
    guint64 failed; /* since the last that worked */
} Counters;

static char *ask(const char *path, const char *command, GError **error)
{
    g_autoptr(GSocketAddress) address = g_unix_socket_address_new(path);
    g_autoptr(GSocket) socket = g_socket_new(G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, error);
    char answer[ANSWER_BYTES_MAX];
    gsize size = 0;
    gssize got;

    if (socket == NULL)
        return NULL;
    g_socket_set_timeout(socket, ANSWER_SECONDS);
    if (!g_socket_connect(socket, address, NULL, error) ||
        g_socket_send(socket, command, strlen(command), NULL, error) < 0 ||
        !g_socket_shutdown(socket, FALSE, TRUE, error))
        return NULL;
    while (size < sizeof answer &&
           (got = g_socket_receive(socket, answer + size, sizeof answer - size, NULL, NULL)) > 0)
        size += got;
    return g_strndup(answer, size);
}

static gboolean read_counters(const char *path, Counters *counters, GError **error)
{
    g_autoptr(GRegex) line = g_regex_new("master +(\\d+) +\\[failed: (\\d+)\\]", 0, 0, NULL);
    g_autofree char *answer = ask(path, "show proc\n", error);
    g_autoptr(GMatchInfo) match = NULL;

    if (answer == NULL)
        return FALSE;
    if (!g_regex_match(line, answer, 0, &match))
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("HAProxy does not list its processes"));

    g_auto(GStrv) groups = g_match_info_fetch_all(match);
    counters->reloads = g_ascii_strtoull(groups[1], NULL, 10);
    counters->failed = g_ascii_strtoull(groups[2], NULL, 10);
    return TRUE;
}

gboolean croft_edge_reload(const char *master_socket, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + CROFT_EDGE_RELOAD_SECONDS * G_TIME_SPAN_SECOND;
    Counters before = {0}, after = {0};

    if (!read_counters(master_socket, &before, error))
        return FALSE;

    g_autofree char *answer = ask(master_socket, "reload\n", error);
    if (answer == NULL)
        return FALSE;
    while (!read_counters(master_socket, &after, NULL) || after.reloads == before.reloads) {
        if (g_get_monotonic_time() > deadline)
            return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                              _("HAProxy did not reload in time: restart croft-edge.service"));
        g_usleep(RETRY_MS * G_TIME_SPAN_MILLISECOND);
    }
    return after.failed == 0 ||
           croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("HAProxy goes on with its old settings; journalctl -u croft-edge says why "
                        "it refused the new ones"));
}
