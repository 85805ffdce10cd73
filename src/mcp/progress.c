/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mcp/progress.h"

#include "mcp/text.h"

#define INTERVAL G_TIME_SPAN_SECOND
#define MESSAGE_MAX 256

struct CroftMcpProgress {
    const CroftMcpHost *host;
    GVariant *token;
    GThread *thread;
    GMutex lock;
    GCond woken;
    gboolean stopped;
    char *message;
};

/* NULL once it is stopped. No call knows its total, so the progress is the seconds so far. */
static GVariant *await_notification(CroftMcpProgress *progress, gint64 began)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&progress->lock);
    gint64 due = g_get_monotonic_time() + INTERVAL;

    while (!progress->stopped && g_cond_wait_until(&progress->woken, &progress->lock, due))
        continue;
    if (progress->stopped)
        return NULL;
    return g_variant_new_parsed(
        "{'jsonrpc': <'2.0'>, 'method': <'notifications/progress'>,"
        " 'params': <{'progressToken': %v, 'progress': <%x>, 'message': <%s>}>}",
        progress->token, (due - began) / G_TIME_SPAN_SECOND, progress->message);
}

static gpointer notify_until_stopped(gpointer data)
{
    CroftMcpProgress *progress = data;
    gint64 began = g_get_monotonic_time();

    for (GVariant *next; (next = await_notification(progress, began)) != NULL;)
        progress->host->notify(progress->host, next);
    return NULL;
}

CroftMcpProgress *croft_mcp_progress_start(const CroftMcpHost *host, GVariant *token,
                                           const char *message)
{
    if (token == NULL || host->notify == NULL)
        return NULL;

    CroftMcpProgress *progress = g_new(CroftMcpProgress, 1);
    *progress = (CroftMcpProgress){host, g_variant_ref(token), .message = g_strdup(message)};
    g_mutex_init(&progress->lock);
    g_cond_init(&progress->woken);
    /* If no thread can be had, the call goes on without notifications. */
    progress->thread = g_thread_try_new("progress", notify_until_stopped, progress, NULL);
    return progress;
}

void croft_mcp_progress_set_message(CroftMcpProgress *progress, const char *message)
{
    if (progress == NULL)
        return;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&progress->lock);
    g_free(progress->message);
    progress->message = croft_mcp_text_fit(message, strlen(message), MESSAGE_MAX);
}

void croft_mcp_progress_stop(CroftMcpProgress *progress)
{
    if (progress == NULL)
        return;
    g_mutex_lock(&progress->lock);
    progress->stopped = TRUE;
    g_cond_signal(&progress->woken);
    g_mutex_unlock(&progress->lock);
    if (progress->thread != NULL)
        g_thread_join(progress->thread);
    g_cond_clear(&progress->woken);
    g_mutex_clear(&progress->lock);
    g_variant_unref(progress->token);
    g_free(progress->message);
    g_free(progress);
}
