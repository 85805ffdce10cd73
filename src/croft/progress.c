/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/progress.h"

#include <unistd.h>

#include "client/transfer.h"
#include "common/quantity.h"

#define INTERVAL (500 * G_TIME_SPAN_MILLISECOND)
#define ERASE_LINE "\r\033[K"

struct CroftProgress {
    const char *activity;
    GAsyncQueue *stop;
    GThread *thread;
};

static gpointer show(gpointer data)
{
    CroftProgress *progress = data;
    gint64 start = g_get_monotonic_time();
    gboolean shown = FALSE;

    for (; g_async_queue_timeout_pop(progress->stop, INTERVAL) == NULL; shown = TRUE) {
        g_autofree char *moved = croft_bytes_format(croft_transferred_bytes());
        int seconds = (int)((g_get_monotonic_time() - start) / G_TIME_SPAN_SECOND);

        fprintf(stderr, ERASE_LINE "%s... %d s  %s", progress->activity, seconds,
                croft_transferred_bytes() > 0 ? moved : "");
    }
    if (shown)
        fputs(ERASE_LINE, stderr);
    return NULL;
}

CroftProgress *croft_progress_start(const CroftCli *cli, const char *activity)
{
    if (cli->json || !isatty(STDERR_FILENO) || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return NULL;

    CroftProgress *progress = g_new(CroftProgress, 1);
    progress->activity = activity;
    progress->stop = g_async_queue_new();
    progress->thread = g_thread_new("progress", show, progress);
    return progress;
}

void croft_progress_stop(CroftProgress *progress)
{
    g_async_queue_push(progress->stop, progress);
    g_thread_join(progress->thread);
    g_async_queue_unref(progress->stop);
    g_free(progress);
}
