/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/s3-copier.h"

#include "common/json.h"
#include "common/names.h"
#include "machine/cluster/cluster.h"
#include "machine/cluster/s3-record.h"
#include "machine/records/s3-copies.h"
#include "machine/sandbox/s3-copy.h"

#define PAUSE (2 * G_TIME_SPAN_SECOND)
#define PAUSE_MAX (60 * G_TIME_SPAN_SECOND)
#define AUDIT_INTERVAL G_TIME_SPAN_HOUR
/* So that one that keeps failing does not hold up the rest, and a store that is down costs little.
 */
#define FAILURES_FOR_EACH_ROUND 3

static struct {
    CroftS3 s3;
    GThread *thread;
    GAsyncQueue *stop;
} self;

static char *name_own(const char *folder, const char *name)
{
    return g_strconcat(croft_cluster_get_name(self.s3.host), "/", folder, name, NULL);
}

static char *format_below(GHashTable *names, const char *folder)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    GHashTableIter each;
    gpointer name;

    for (g_hash_table_iter_init(&each, names); g_hash_table_iter_next(&each, &name, NULL);) {
        if (g_str_has_prefix(name, folder) && g_str_is_ascii(name))
            g_variant_builder_add(&list, "s", (char *)name + strlen(folder));
    }
    return croft_json_format(g_variant_builder_end(&list));
}

/* The bucket may be another, or have been emptied, and the records may be from a backup. */
static gboolean audit(GError **error)
{
    g_autofree char *prefix = name_own("", "");
    g_autoptr(GHashTable) names = croft_s3_list(&self.s3, prefix, error);

    if (names == NULL)
        return FALSE;

    g_autofree char *subjects = format_below(names, CROFT_S3_RECORDS);
    g_autofree char *objects = format_below(names, CROFT_S3_ITEMS);
    return croft_s3_copies_match(self.s3.host, subjects, objects, error);
}

/* Takes @names, or NULL. */
static gboolean remove_all(GStrv names, const char *folder,
                           gboolean (*forget)(CroftHost *, const char *, GError **), GError **error)
{
    g_auto(GStrv) taken = names;

    for (char **name = taken; name != NULL && *name != NULL; name++) {
        g_autofree char *path = name_own(folder, *name);

        if (!croft_s3_delete(&self.s3, path, error) || !forget(self.s3.host, *name, error))
            return FALSE;
    }
    return taken != NULL;
}

static gboolean copy_due(GError **error)
{
    g_auto(GStrv) ids = croft_s3_copies_list_due(self.s3.host, error);
    guint count = ids != NULL ? g_strv_length(ids) : 0, first = 0, failures = 0;
    static guint failed_rounds;

    if (failed_rounds > 0 && count > 0)
        first = failed_rounds * FAILURES_FOR_EACH_ROUND % count;
    for (guint i = 0; i < count && failures < FAILURES_FOR_EACH_ROUND; i++) {
        if (!croft_s3_copy_update(&self.s3, ids[(first + i) % count], failures == 0 ? error : NULL))
            failures++;
    }
    failed_rounds = failures > 0 ? failed_rounds + 1 : 0;
    return ids != NULL && failures == 0;
}

static gboolean run_round(gint64 *next_audit, GError **error)
{
    CroftHost *host = self.s3.host;

    /* A host that is cut off may have been forgotten, and its copies may be being read. */
    if (!croft_cluster_check_quorum(host, NULL))
        return TRUE;
    if (g_get_monotonic_time() >= *next_audit) {
        if (!audit(error))
            return FALSE;
        *next_audit = g_get_monotonic_time() + AUDIT_INTERVAL;
    }

    gboolean is_copied = copy_due(error);
    GError **later = is_copied ? error : NULL;
    return remove_all(croft_s3_copies_list_orphaned(host, later), CROFT_S3_RECORDS,
                      croft_s3_copy_delete, later) &&
           remove_all(croft_s3_objects_list_unused(host, later), CROFT_S3_ITEMS,
                      croft_s3_object_delete, later) &&
           is_copied;
}

static gpointer run(gpointer unused)
{
    gint64 next_audit = 0;

    for (GTimeSpan pause = PAUSE; g_async_queue_timeout_pop(self.stop, pause) == NULL;) {
        g_autoptr(GError) error = NULL;
        gboolean is_done = run_round(&next_audit, &error);

        if (!is_done && pause == PAUSE && !g_cancellable_is_cancelled(self.s3.cancellable))
            g_message("Copies to the S3 store are behind; retrying: %s", error->message);
        pause = is_done ? PAUSE : MIN(2 * pause, PAUSE_MAX);
    }
    return NULL;
}

void croft_s3_copier_start(CroftHost *host)
{
    if (host->settings.s3_bucket[0] == '\0')
        return;
    self.s3 = (CroftS3){host, g_cancellable_new()};
    self.stop = g_async_queue_new();
    self.thread = g_thread_new("s3", run, NULL);
}

void croft_s3_copier_stop(void)
{
    if (self.thread == NULL)
        return;
    g_cancellable_cancel(self.s3.cancellable);
    g_async_queue_push(self.stop, &self);
    g_thread_join(g_steal_pointer(&self.thread));
    g_async_queue_unref(self.stop);
    g_object_unref(self.s3.cancellable);
}

void croft_s3_copier_remove_all(CroftHost *host)
{
    g_autofree char *prefix = g_strconcat(croft_cluster_get_name(host), "/", NULL);
    g_autoptr(GError) error = NULL;

    if (croft_s3_is_configured(host) &&
        !croft_s3_delete(&(CroftS3){host, host->exiting}, prefix, &error))
        g_message("This host's copies stay in the S3 store: %s", error->message);
}
