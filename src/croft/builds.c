/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/builds.h"

#include <signal.h>

#include "api/limits.h"
#include "common/quantity.h"
#include "croft/output.h"

#define WAIT_SECONDS "15"
#define SILENCE_SECONDS_MAX 60
/* So that a build that prints without pause does not use up the caller's rate of requests. */
#define POLL_INTERVAL (200 * G_TIME_SPAN_MILLISECOND)
#define RETRY_DELAY_MAX (2 * G_TIME_SPAN_SECOND)
#define OUTAGE_MAX (10 * G_TIME_SPAN_MINUTE)

typedef struct {
    const CroftCli *cli;
    const char *id;
    CroftBuildLog log;
    CroftProgress *progress;
    gint64 last; /* the number of the last line */
} Follower;

static volatile sig_atomic_t interrupted;
static gboolean is_catching;

static void on_interrupt(int number)
{
    interrupted = TRUE;
}

void croft_build_catch_interrupt(void)
{
    struct sigaction old,
        once = {.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND | SA_RESTART};

    sigaction(SIGINT, NULL, &old);
    is_catching = old.sa_handler != SIG_IGN;
    if (is_catching)
        sigaction(SIGINT, &once, NULL);
}

static void print_note(CroftProgress *progress, const char *note)
{
    g_autofree char *safe = croft_output_safe(note);
    g_autofree char *line = g_strconcat("croft: ", safe, NULL);

    croft_progress_print(progress, stderr, line);
}

/* Asks again while the host cannot be reached. */
static GVariant *get_patiently(CroftTarget target, CroftProgress *progress, GError **error)
{
    target.timeout_seconds = SILENCE_SECONDS_MAX;
    target.give_up = &interrupted;
    for (gint64 lost_at = 0;;) {
        g_autoptr(GError) cause = NULL;
        GVariant *answer = croft_http_call(&target, NULL, &cause);

        if (answer != NULL)
            return answer;
        if (lost_at == 0)
            lost_at = g_get_monotonic_time();

        GTimeSpan outage = g_get_monotonic_time() - lost_at;
        if (interrupted || !croft_http_error_is_transient(cause) || outage > OUTAGE_MAX) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
        croft_progress_set_detail(progress, _("The connection was lost; trying again"));
        g_usleep(CLAMP(outage, POLL_INTERVAL, RETRY_DELAY_MAX));
    }
}

static void print_line(const Follower *follower, GVariant *line, gint64 number)
{
    if (follower->log == CROFT_BUILD_LOG_TO_STDOUT && follower->cli->json) {
        croft_output_json("line", line);
        return;
    }
    if (number > follower->last + 1)
        print_note(follower->progress, _("Some lines of the log are no longer kept"));

    const char *text = croft_output_text(line, "text");
    g_autofree char *safe = croft_output_safe_console(text, strlen(text));
    croft_progress_print(follower->progress,
                         follower->log == CROFT_BUILD_LOG_TO_STDOUT ? stdout : stderr, safe);
}

/* Returns how many @page has. */
static guint print_lines(Follower *follower, GVariant *page)
{
    g_autoptr(GPtrArray) lines = croft_output_rows(page, "lines");

    for (guint i = 0; i < lines->len; i++) {
        gint64 number = 0;

        g_variant_lookup(lines->pdata[i], "number", "x", &number);
        if (follower->log != CROFT_BUILD_LOG_HIDDEN)
            print_line(follower, lines->pdata[i], number);
        follower->last = number;
    }
    fflush(stdout);
    return lines->len;
}

static char *format_amount(GVariant *build)
{
    gint64 done = 0, total = 0;

    g_variant_lookup(build, "done", "x", &done);
    g_variant_lookup(build, "total", "x", &total);
    if (!g_str_equal(croft_output_text(build, "unit"), "bytes"))
        return total > 0 ? g_strdup_printf("%ld/%ld  ", (long)done, (long)total) : g_strdup("");

    g_autofree char *done_text = croft_bytes_format(done);
    g_autofree char *total_text = croft_bytes_format(total);
    return total > 0 ? g_strdup_printf("%s/%s  ", done_text, total_text)
                     : g_strdup_printf("%s  ", done_text);
}

static void show_progress(CroftProgress *progress, GVariant *build)
{
    g_autofree char *amount = format_amount(build);
    g_autofree char *step = croft_output_field(build, "step");
    g_autofree char *state = croft_output_field(build, "state");
    g_autofree char *detail = g_strconcat(amount, *step != '\0' ? step : state, NULL);

    croft_progress_set_detail(progress, detail);
}

static GVariant *read_log(Follower *follower, gboolean follows, GError **error)
{
    for (;;) {
        g_autoptr(GString) query = g_string_new(NULL);
        CroftTarget target = {"GET", "builds", follower->id, "log", query};

        g_string_printf(query, "after=%" G_GINT64_FORMAT, follower->last);
        croft_query_add(query, "waitSeconds", follows ? WAIT_SECONDS : NULL);

        g_autoptr(GVariant) page = follows ? get_patiently(target, follower->progress, error)
                                           : croft_http_call(&target, NULL, error);
        if (page == NULL)
            return NULL;

        g_autoptr(GVariant) build = g_variant_lookup_value(page, "build", G_VARIANT_TYPE_VARDICT);
        if (build == NULL) {
            croft_fail(error, CROFT_ERROR_INTERNAL, _("The gateway's answer cannot be understood"));
            return NULL;
        }

        guint count = print_lines(follower, page);
        if (croft_output_flag(page, "done") || (count == 0 && !follows))
            return g_steal_pointer(&build);
        show_progress(follower->progress, build);
        if (follows && count < CROFT_PAGE_ROWS_MAX)
            g_usleep(POLL_INTERVAL);
    }
}

GVariant *croft_build_follow(const CroftCli *cli, GVariant *build, CroftBuildLog log,
                             CroftProgress *progress, GError **error)
{
    Follower follower = {cli, croft_output_text(build, "id"), log, progress};

    show_progress(progress, build);

    GVariant *ended = read_log(&follower, TRUE, error);
    if (ended == NULL)
        g_prefix_error(error, _("Cannot follow the build %s, which may still run: "), follower.id);
    return ended;
}

GVariant *croft_build_print_log(const CroftCli *cli, const char *id, GError **error)
{
    return read_log(&(Follower){cli, id, CROFT_BUILD_LOG_TO_STDOUT}, FALSE, error);
}

gboolean croft_build_check_outcome(GVariant *build, gboolean is_brief, GError **error)
{
    const char *state = croft_output_text(build, "state"), *step = croft_output_text(build, "step");
    const char *whole = croft_output_text(build, "message");
    g_autofree char *message = g_strndup(whole, strcspn(whole, is_brief ? "\n" : ""));
    CroftError code = croft_error_from_code(croft_output_text(build, "error"));

    if (g_str_equal(state, "ready"))
        return TRUE;
    if (g_str_equal(state, "cancelled"))
        return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The build was cancelled"));
    if (g_str_has_suffix(message, ":"))
        message[strlen(message) - 1] = '\0';
    if (strstr(message, step) != NULL)
        return croft_fail(error, code, "%s", message);
    return croft_fail(error, code, "%s: %s", step, message);
}

static void cancel(GVariant *build, CroftProgress *progress)
{
    const char *id = croft_output_text(build, "id");
    g_autoptr(GError) error = NULL;

    croft_progress_set_detail(progress, _("Cancelling"));

    g_autoptr(GVariant) ended =
        croft_http_call(&(CroftTarget){"POST", "builds", id, "cancel"}, NULL, &error);
    if (ended == NULL)
        g_prefix_error(&error, _("Cannot cancel the build %s: "), id);
    if (ended == NULL || !croft_build_check_outcome(ended, TRUE, &error))
        print_note(progress, error->message);
}

GVariant *croft_build_wait(const CroftCli *cli, GVariant *build, CroftBuildLog log,
                           CroftProgress *progress, GError **error)
{
    g_autoptr(GVariant) ended =
        build != NULL ? croft_build_follow(cli, build, log, progress, error) : NULL;

    if (is_catching)
        signal(SIGINT, SIG_DFL);
    if (interrupted) {
        if (build != NULL)
            cancel(build, progress);
        /* By the signal, so that a shell's loop ends too. */
        g_clear_pointer(&progress, croft_progress_stop);
        raise(SIGINT);
    }
    if (ended == NULL ||
        !croft_build_check_outcome(ended, !cli->json && log != CROFT_BUILD_LOG_HIDDEN, error))
        return NULL;
    return get_patiently((CroftTarget){"GET", "images", croft_output_text(ended, "name")}, progress,
                         error);
}
