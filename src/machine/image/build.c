/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/build.h"

#include <glib/gi18n.h>

#include "api/limits.h"
#include "common/image-name.h"
#include "machine/base/egress.h"
#include "machine/base/journal.h"
#include "machine/base/operation.h"
#include "machine/image/schedule.h"
#include "machine/node/guest.h"
#include "machine/sandbox/delete.h"
#include "machine/sandbox/images.h"

#define UNSTARTED_MAX (1 * G_TIME_SPAN_HOUR)
#define RETRY_INTERVAL (1 * G_TIME_SPAN_SECOND)
#define AT_ONCE_MIN 2

typedef struct {
    CroftBuild build;
    GStringChunk *strings;
    CroftOperation *operation;
    gint64 created_at; /* monotonic, like the next */
    gint64 deadline;
    gint64 lines;
    gint cancelled;
    CroftBuildFunc func;
    gpointer data;
    GDestroyNotify free_data;

    /* Under the lock of CroftBuilds. */
    CroftBuildPhase phase;
    guint64 version;
    GCond changed;
} Active;

struct CroftBuilds {
    GMutex lock;
    GPtrArray *active; /* those that have not ended, oldest first */
};

static void active_clear(gpointer data)
{
    Active *active = data;

    if (active->free_data != NULL)
        g_clear_pointer(&active->data, active->free_data);
    croft_operation_unref(active->operation);
    g_string_chunk_free(active->strings);
    g_cond_clear(&active->changed);
}

void croft_build_unref(CroftBuild *build)
{
    g_atomic_rc_box_release_full(build, active_clear);
}

CroftBuilds *croft_builds_new(void)
{
    CroftBuilds *builds = g_new0(CroftBuilds, 1);

    g_mutex_init(&builds->lock);
    builds->active = g_ptr_array_new_with_free_func((GDestroyNotify)croft_build_unref);
    return builds;
}

void croft_builds_free(CroftBuilds *builds)
{
    g_ptr_array_unref(builds->active);
    g_mutex_clear(&builds->lock);
    g_free(builds);
}

static gboolean fail_stopped(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED,
                      _("croft-machined was stopped during the build: start it again"));
}

static gboolean fail_cancelled(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The build was cancelled"));
}

gboolean croft_builds_recover(CroftHost *host, GError **error)
{
    g_autoptr(GError) cause = NULL;

    fail_stopped(&cause);
    return croft_records_fail_builds(host, cause, error);
}

gboolean croft_build_check(CroftBuild *build, GError **error)
{
    Active *active = (Active *)build;

    if (g_atomic_int_get(&active->cancelled))
        return fail_cancelled(error);
    if (g_cancellable_is_cancelled(build->host->exiting))
        return fail_stopped(error);
    return g_get_monotonic_time() < active->deadline ||
           croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                      _("The build took more than its %d seconds: give it a longer timeout"),
                      (int)(build->timeout / G_TIME_SPAN_SECOND));
}

static void announce_locked(Active *active)
{
    active->version++;
    g_cond_broadcast(&active->changed);
}

static void announce(CroftBuild *build)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&build->host->builds->lock);

    announce_locked((Active *)build);
}

/* A log or progress that a full disk refuses does not fail the build. */
void croft_build_log_lines(CroftBuild *build, GPtrArray *lines)
{
    Active *active = (Active *)build;

    if (lines->len == 0 ||
        !croft_records_add_lines(build->host, build->id, active->lines + 1, lines, NULL))
        return;
    active->lines += lines->len;
    announce(build);
}

void croft_build_log_output(CroftBuild *build, CroftLines *unfinished, const void *bytes,
                            gsize length, gboolean at_end)
{
    g_autoptr(GPtrArray) lines = croft_lines_feed(unfinished, bytes, length, at_end);

    croft_build_log_lines(build, lines);
}

void croft_build_log(CroftBuild *build, const char *format, ...)
{
    g_auto(CroftLines) unfinished = {NULL};
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    croft_build_log_output(build, &unfinished, text, strlen(text), TRUE);
}

void croft_build_set_progress(CroftBuild *build, const CroftBuildProgress *progress)
{
    g_autofree char *step = progress->step != NULL ? croft_lines_clean(progress->step) : NULL;
    CroftBuildProgress clean = {step, progress->unit, progress->done, progress->total};

    if (croft_records_set_progress(build->host, build->id, &clean, NULL))
        announce(build);
}

void croft_build_begin_step(CroftBuild *build, const char *step)
{
    croft_build_set_progress(build, &(CroftBuildProgress){step});
    croft_build_log(build, "%s", step);
}

static gboolean is_pull(const Active *active)
{
    return g_str_equal(active->build.kind, CROFT_IMAGE_PULL);
}

static void remove_locked(Active *active)
{
    active->phase = CROFT_PHASE_ENDED;
    announce_locked(active);
    g_ptr_array_remove(active->build.host->builds->active, active);
}

static void schedule_locked(CroftHost *host);

static gboolean delete_sandbox(const CroftBuild *build, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (croft_sandbox_delete(build->host, build->id, &failure) ||
        g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

/* Whoever sees the end finds nothing left. If the service leaves first, its next start does this.
 */
static void finish(Active *active, const GError *cause)
{
    const CroftBuild *build = &active->build;
    const char *failed =
        g_atomic_int_get(&active->cancelled) ? CROFT_BUILD_CANCELLED : CROFT_BUILD_FAILED;
    const char *state = cause == NULL ? CROFT_BUILD_READY : failed;

    while (!delete_sandbox(build, NULL) ||
           !croft_records_end_build(build->host, build->id, state, cause, NULL)) {
        if (g_cancellable_is_cancelled(build->host->exiting))
            return;
        g_usleep(RETRY_INTERVAL);
    }
    croft_journal_log(NULL, "Build %s: %s", build->id, state);
}

static gpointer run(gpointer data)
{
    Active *active = data;
    CroftBuild *build = &active->build;
    CroftHost *host = build->host;
    g_autoptr(GError) failure = NULL;

    croft_operation_set(active->operation);
    croft_build_set_progress(build, &(CroftBuildProgress){NULL});
    if (!active->func(build, active->data, &failure)) {
        g_autoptr(GError) reason = NULL;

        /* What a cancelled build failed at says little. */
        if (!croft_build_check(build, &reason)) {
            g_error_free(failure);
            failure = g_steal_pointer(&reason);
        }
        croft_error_translate(failure);
    }
    croft_operation_set(NULL);
    g_clear_pointer(&active->data, active->free_data);
    finish(active, failure);

    g_mutex_lock(&host->builds->lock);
    remove_locked(active);
    schedule_locked(host);
    g_mutex_unlock(&host->builds->lock);
    croft_service_release(host->service);
    return NULL;
}

static Active *choose_locked(CroftHost *host)
{
    GPtrArray *all = host->builds->active;
    g_autofree CroftScheduled *builds = g_new(CroftScheduled, all->len + 1);
    gint64 at_once = host->settings.builds_at_once;

    for (guint i = 0; i < all->len; i++) {
        const Active *each = all->pdata[i];

        builds[i] = (CroftScheduled){each->build.owner.id, is_pull(each), each->phase};
    }

    gssize chosen = croft_schedule_choose(
        builds, all->len, at_once >= 0 ? at_once : MAX(g_get_num_processors() / 2, AT_ONCE_MIN));
    return chosen >= 0 ? all->pdata[chosen] : NULL;
}

static void schedule_locked(CroftHost *host)
{
    for (Active *next;
         !g_cancellable_is_cancelled(host->exiting) && (next = choose_locked(host)) != NULL;) {
        next->phase = CROFT_PHASE_RUNNING;
        next->deadline = g_get_monotonic_time() + next->build.timeout;
        croft_service_hold(host->service);
        g_thread_unref(g_thread_new("build", run, next));
    }
}

static guint count_locked(CroftBuilds *builds, gint64 owner)
{
    guint count = 0;

    for (guint i = 0; i < builds->active->len; i++)
        count += ((CroftBuild *)builds->active->pdata[i])->owner.id == owner;
    return count;
}

static const char *keep(Active *active, const char *text)
{
    return text != NULL ? g_string_chunk_insert(active->strings, text) : NULL;
}

static CroftBuild *active_new(const CroftBuild *spec)
{
    Active *active = g_atomic_rc_box_new0(Active);
    CroftBuild *build = &active->build;
    g_autofree char *id = croft_id_new();

    active->strings = g_string_chunk_new(CROFT_IMAGE_NAME_MAX);
    active->operation = croft_operation_new(NULL);
    active->created_at = g_get_monotonic_time();
    g_cond_init(&active->changed);
    *build = *spec;
    build->id = keep(active, id);
    build->kind = keep(active, spec->kind);
    build->name = keep(active, spec->name);
    build->source = keep(active, spec->source);
    build->names = keep(active, spec->names);
    build->egress = keep(active, spec->egress != NULL ? spec->egress : CROFT_EGRESS_OPEN);
    build->timeout = spec->timeout > 0 ? spec->timeout : CROFT_BUILD_TIMEOUT_DEFAULT;
    return build;
}

CroftBuild *croft_build_new(const CroftBuild *spec, GError **error)
{
    CroftBuilds *builds = spec->host->builds;
    g_autoptr(CroftBuild) build = active_new(spec);
    CroftBuildRecord record = {build->id,   build->owner.id, build->owner.maker,
                               build->kind, build->name,     build->source};

    /* What an MCP client pulls is what the name says. */
    if (!(is_pull((Active *)build)
              ? croft_image_name_check(build->name, error)
              : croft_image_check_name(build->host, &build->owner, build->name, error)))
        return NULL;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&builds->lock);
    if (count_locked(builds, build->owner.id) >= CROFT_BUILDS_MAX) {
        croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                   _("You have %d builds that have not ended: wait, or cancel some"),
                   CROFT_BUILDS_MAX);
        return NULL;
    }
    if (!croft_records_add_build(build->host, &record, error))
        return NULL;
    g_ptr_array_add(builds->active, g_atomic_rc_box_acquire(build));
    return g_steal_pointer(&build);
}

gboolean croft_build_start(CroftBuild *build, CroftBuildFunc func, gpointer data,
                           GDestroyNotify free_data, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&build->host->builds->lock);
    Active *active = (Active *)build;

    if (active->phase != CROFT_PHASE_NEW) {
        free_data(data);
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("Build %s has been started or has ended: make another"), build->id);
    }
    active->func = func;
    active->data = data;
    active->free_data = free_data;
    active->phase = CROFT_PHASE_QUEUED;
    schedule_locked(build->host);
    return TRUE;
}

static gboolean end_unrun_locked(Active *active, const char *state, const GError *cause,
                                 GError **error)
{
    if (!croft_records_end_build(active->build.host, active->build.id, state, cause, error))
        return FALSE;
    remove_locked(active);
    return TRUE;
}

gboolean croft_build_cancel(CroftBuild *build, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&build->host->builds->lock);
    Active *active = (Active *)build;
    g_autoptr(GError) cause = NULL;

    fail_cancelled(&cause);
    if (active->phase == CROFT_PHASE_NEW || active->phase == CROFT_PHASE_QUEUED)
        return end_unrun_locked(active, CROFT_BUILD_CANCELLED, cause, error);
    if (g_atomic_int_compare_and_exchange(&active->cancelled, FALSE, TRUE))
        croft_operation_interrupt(active->operation);
    return TRUE;
}

gboolean croft_builds_collect(CroftHost *host, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->builds->lock);
    g_autoptr(GError) cause = NULL;

    croft_fail(&cause, CROFT_ERROR_WRONG_STATE, _("The build was not started within an hour"));
    for (guint i = host->builds->active->len; i-- > 0;) {
        Active *each = host->builds->active->pdata[i];

        if (each->phase == CROFT_PHASE_NEW &&
            g_get_monotonic_time() - each->created_at > UNSTARTED_MAX &&
            !end_unrun_locked(each, CROFT_BUILD_FAILED, cause, error))
            return FALSE;
    }
    g_clear_pointer(&locker, g_mutex_locker_free);
    return croft_records_prune_builds(host, g_get_real_time() - CROFT_BUILD_AGE_MAX, error);
}

CroftBuild *croft_builds_find(CroftHost *host, const CroftOwner *owner, const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->builds->lock);

    for (guint i = 0; i < host->builds->active->len; i++) {
        CroftBuild *each = host->builds->active->pdata[i];

        if (g_str_equal(each->id, id) && each->owner.id == owner->id &&
            (owner->maker[0] == '\0' || g_str_equal(each->owner.maker, owner->maker)))
            return g_atomic_rc_box_acquire(each);
    }
    return NULL;
}

CroftBuild *croft_builds_find_pull(CroftHost *host, const CroftOwner *owner, const char *name)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->builds->lock);

    for (guint i = 0; i < host->builds->active->len; i++) {
        CroftBuild *each = host->builds->active->pdata[i];

        if (is_pull((Active *)each) && each->owner.id == owner->id &&
            g_str_equal(each->owner.maker, owner->maker) && g_str_equal(each->name, name) &&
            g_str_equal(each->source, name) && !g_atomic_int_get(&((Active *)each)->cancelled))
            return g_atomic_rc_box_acquire(each);
    }
    return NULL;
}

gint64 croft_builds_sum_input(CroftHost *host, gint64 owner)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&host->builds->lock);
    gint64 bytes = 0;

    for (guint i = 0; i < host->builds->active->len; i++) {
        const CroftBuild *each = host->builds->active->pdata[i];

        bytes += each->owner.id == owner ? each->input_bytes : 0;
    }
    return bytes;
}

gboolean croft_build_has_rival(CroftBuild *build)
{
    CroftBuilds *builds = build->host->builds;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&builds->lock);

    for (guint i = 0; i < builds->active->len; i++) {
        const Active *each = builds->active->pdata[i];
        g_autoptr(CroftSandbox) sandbox =
            each->phase == CROFT_PHASE_RUNNING && each->build.owner.id == build->owner.id
                ? croft_sandbox_read(build->host, each->build.id, NULL)
                : NULL;

        if (sandbox != NULL)
            return TRUE;
    }
    return FALSE;
}

guint64 croft_build_get_version(CroftBuild *build)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&build->host->builds->lock);

    return ((Active *)build)->version;
}

gboolean croft_build_await_change(CroftBuild *build, guint64 version, gint64 deadline,
                                  GError **error)
{
    GMutex *lock = &build->host->builds->lock;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(lock);
    Active *active = (Active *)build;

    for (gint64 now; active->phase != CROFT_PHASE_ENDED && active->version <= version &&
                     (now = g_get_monotonic_time()) < deadline;) {
        if (g_cancellable_set_error_if_cancelled(build->host->exiting, error) ||
            !croft_operation_check_caller(error))
            return FALSE;
        g_cond_wait_until(&active->changed, lock, MIN(deadline, now + CROFT_INTERRUPT_POLL));
    }
    return TRUE;
}

gboolean croft_build_await_end(CroftBuild *build, GError **error)
{
    return croft_build_await_change(build, G_MAXUINT64, G_MAXINT64, error);
}
