/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "client/transfer.h"
#include "common/quantity.h"

#define INTERVAL (500 * G_TIME_SPAN_MILLISECOND)
#define ERASE_LINE "\r\033[K"
#define DEFAULT_COLUMNS 80

struct CroftProgress {
    const char *activity;
    GAsyncQueue *stop;
    GThread *thread;

    GMutex lock; /* for the terminal, and for what follows */
    char *detail;
    gboolean is_shown;
};

/* A line that wraps could not be erased. */
static void cut_to_window(char *line)
{
    struct winsize window = {0};

    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    for (int left = window.ws_col > 0 ? window.ws_col : DEFAULT_COLUMNS; *line != '\0';
         line = g_utf8_next_char(line)) {
        if ((left -= 1 + g_unichar_iswide(g_utf8_get_char(line))) <= 0)
            break;
    }
    *line = '\0';
}

static void draw(CroftProgress *progress, GTimeSpan elapsed)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&progress->lock);
    g_autofree char *moved = croft_transferred_bytes() > 0
                                 ? croft_bytes_format(croft_transferred_bytes())
                                 : g_strdup("");
    g_autofree char *line =
        g_strdup_printf("%s... %d s  %s", progress->activity, (int)(elapsed / G_TIME_SPAN_SECOND),
                        progress->detail != NULL ? progress->detail : moved);

    cut_to_window(line);
    fprintf(stderr, ERASE_LINE "%s", line);
    progress->is_shown = TRUE;
}

static void erase(CroftProgress *progress)
{
    if (progress->is_shown)
        fputs(ERASE_LINE, stderr);
    progress->is_shown = FALSE;
}

static gpointer show(gpointer data)
{
    CroftProgress *progress = data;
    gint64 start = g_get_monotonic_time();

    while (g_async_queue_timeout_pop(progress->stop, INTERVAL) == NULL)
        draw(progress, g_get_monotonic_time() - start);
    return NULL;
}

gboolean croft_progress_shows_long(const CroftCli *cli)
{
    return !cli->json_by_flag && isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

CroftProgress *croft_progress_start_long(const CroftCli *cli, const char *activity)
{
    if (!croft_progress_shows_long(cli))
        return NULL;

    CroftProgress *progress = g_new0(CroftProgress, 1);
    g_mutex_init(&progress->lock);
    progress->activity = activity;
    progress->stop = g_async_queue_new();
    progress->thread = g_thread_new("progress", show, progress);
    return progress;
}

CroftProgress *croft_progress_start(const CroftCli *cli, const char *activity)
{
    return cli->json ? NULL : croft_progress_start_long(cli, activity);
}

void croft_progress_stop(CroftProgress *progress)
{
    g_async_queue_push(progress->stop, progress);
    g_thread_join(progress->thread);
    erase(progress);
    g_async_queue_unref(progress->stop);
    g_mutex_clear(&progress->lock);
    g_free(progress->detail);
    g_free(progress);
}

void croft_progress_set_detail(CroftProgress *progress, const char *detail)
{
    if (progress == NULL)
        return;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&progress->lock);
    g_free(progress->detail);
    progress->detail = g_strdup(detail);
}

void croft_progress_print(CroftProgress *progress, FILE *stream, const char *line)
{
    g_autoptr(GMutexLocker) locker = progress != NULL ? g_mutex_locker_new(&progress->lock) : NULL;

    if (progress != NULL)
        erase(progress);
    fprintf(stream, "%s\n", line);
}
