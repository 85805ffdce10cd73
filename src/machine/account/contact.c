/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/contact.h"

#include <glib/gi18n.h>

#include "machine/account/replica.h"
#include "machine/cluster/cluster.h"
#include "machine/cluster/repeater.h"

#define TRUST (CROFT_CONTACT_SECONDS * G_TIME_SPAN_SECOND)
#define FIRST_CONTACT_TIMEOUT (5 * G_TIME_SPAN_SECOND)
#define FIRST_CONTACT_POLL (20 * G_TIME_SPAN_MILLISECOND)
#define TICK (500 * G_TIME_SPAN_MILLISECOND)
/* Longer than between two renewals of the host's lease. */
#define SILENCE (CROFT_HOST_LEASE_SECONDS * G_TIME_SPAN_SECOND / 2)
#define ASK_TIMEOUT (2 * G_TIME_SPAN_SECOND)

static CroftRepeater *repeater;

static GMutex lock;
static CroftHost *member; /* NULL unless it has been started */
static gint64 started_at, current_at;

static gboolean is_recent(gint64 time, GTimeSpan span)
{
    return time != 0 && g_get_monotonic_time() - time < span;
}

static gboolean is_trusted(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    return member == NULL || is_recent(current_at, TRUST) ||
           is_recent(croft_replica_get_last_contact(member), TRUST);
}

gboolean croft_contact_is_lost(void)
{
    g_mutex_lock(&lock);
    gboolean is_starting = is_recent(started_at, FIRST_CONTACT_TIMEOUT);
    g_mutex_unlock(&lock);

    return !is_starting && !is_trusted();
}

gboolean croft_contact_check(GError **error)
{
    while (!is_trusted()) {
        if (croft_contact_is_lost())
            return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                              _("This host is out of touch with its cluster, so it cannot tell "
                                "whether a key has been revoked: use another host, or try later"));
        g_usleep(FIRST_CONTACT_POLL);
    }
    return TRUE;
}

GVariant *croft_contact_handle_ask(CroftRemoteCall *call, GError **error)
{
    /* A host that has just started has had no contact yet, and may well have a quorum. */
    gboolean has_quorum = is_recent(croft_cluster_get_last_contact(call->host), SILENCE) ||
                          croft_cluster_check_quorum(call->host, NULL);
    gint64 revision = croft_records_get_shared_revision(call->host, 0, error);

    return revision >= 0
               ? g_variant_new_parsed("{'hasQuorum': <%b>, 'revision': <%x>}", has_quorum, revision)
               : NULL;
}

/* Whether etcd's voters, without those that run on the hosts @answered, are too few for a quorum.
 */
static gboolean others_are_too_few(CroftHost *host, GHashTable *answered)
{
    g_autoptr(GVariant) answer = croft_etcd_call(
        croft_cluster_get_etcd(host), "cluster/member/list", g_variant_new("a{sv}", NULL), NULL);
    g_autoptr(GVariant) members =
        answer != NULL ? g_variant_lookup_value(answer, "members", G_VARIANT_TYPE("av")) : NULL;
    guint voters = 0, others = 0;

    for (gsize i = 0; members != NULL && i < g_variant_n_children(members); i++) {
        g_autoptr(GVariant) each = NULL;
        gboolean is_learner = FALSE;

        g_variant_get_child(members, i, "v", &each);
        if (!g_variant_is_of_type(each, G_VARIANT_TYPE_VARDICT))
            return FALSE;
        if (g_variant_lookup(each, "isLearner", "b", &is_learner) && is_learner)
            continue;

        const char *name = croft_vardict_text(each, "name");
        voters++;
        others += name == NULL || !g_hash_table_contains(answered, name);
    }
    return voters > 0 && 2 * others <= voters;
}

/* Whether no host has a change that this one lacks, or could make one. */
static gboolean nothing_can_change(CroftHost *host)
{
    g_autoptr(GPtrArray) answers =
        croft_remote_call_all(host, &(CroftRemoteRequest){CROFT_CONTACT_ASK, NULL, ASK_TIMEOUT});
    g_autoptr(GHashTable) answered = g_hash_table_new(g_str_hash, g_str_equal);
    gint64 own = croft_records_get_shared_revision(host, 0, NULL);

    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];
        gboolean has_quorum = TRUE;

        if (answer->result == NULL)
            continue;
        g_variant_lookup(answer->result, "hasQuorum", "b", &has_quorum);
        if (has_quorum || croft_vardict_number(answer->result, "revision") > own)
            return FALSE;
        g_hash_table_add(answered, answer->host);
    }
    /* After a start without a quorum, the list of hosts may not be known. */
    return (answers->len > 1 && g_hash_table_size(answered) == answers->len) ||
           others_are_too_few(host, answered);
}

static gboolean tick(gpointer host, GTimeSpan *pause, GError **error)
{
    gint64 now = g_get_monotonic_time();

    if (is_recent(croft_replica_get_last_contact(host), SILENCE) || !nothing_can_change(host))
        return TRUE;

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    current_at = now;
    *pause = SILENCE;
    return TRUE;
}

void croft_contact_start(CroftHost *host)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    member = host;
    started_at = g_get_monotonic_time();
    current_at = 0;
    repeater = croft_repeater_new("contact", TICK, tick, host);
}

void croft_contact_stop(void)
{
    g_clear_pointer(&repeater, croft_repeater_free);

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    member = NULL;
}
