/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/directory.h"

#include <glib/gi18n.h>

#include "machine/cluster/cluster-private.h"
#include "machine/records/named.h"

#define ATTEMPTS 8
#define RETRY_INTERVAL G_TIME_SPAN_SECOND
/* A transaction that timed out may take effect after the sync that followed it. */
#define AFTER_DOUBT_INTERVAL (30 * G_TIME_SPAN_SECOND)
#define SYNC_INTERVAL (10 * G_TIME_SPAN_MINUTE)

struct CroftDirectory {
    GThread *thread;

    GMutex lock; /* over the rest */
    GCond changed;
    GHashTable *reserved; /* ids whose record may be about to appear */
    gboolean is_stale, is_stopping;
};

struct CroftReservation {
    CroftHost *host;
    GStrv ids; /* NULL on a host that is alone */
};

static CroftDirectory *get_directory(CroftHost *host)
{
    return host->cluster->directory;
}

static void mark_stale(CroftHost *host)
{
    CroftDirectory *directory = get_directory(host);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&directory->lock);

    directory->is_stale = TRUE;
    g_cond_signal(&directory->changed);
}

static gboolean is_reserved(CroftHost *host, const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&get_directory(host)->lock);

    return g_hash_table_contains(get_directory(host)->reserved, id);
}

static gboolean is_here(CroftHost *host, const CroftHome *home)
{
    return g_str_equal(home->host, croft_cluster_get_name(host));
}

/* Whether a read that found nothing, or failed with @failure, has answered. It takes @failure. */
static gboolean allow_missing(GError *failure, GError **error)
{
    if (failure != NULL && !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
        g_propagate_error(error, failure);
        return FALSE;
    }
    g_clear_error(&failure);
    return TRUE;
}

CroftHome *croft_directory_get(CroftHost *host, const char *id, CroftEtcdRead read, GError **error)
{
    return croft_homes_get(croft_cluster_get_etcd(host), id, read, error);
}

CroftHome *croft_directory_find(CroftHost *host, const char *kind, const char *owner,
                                const char *name, CroftEtcdRead read, GError **error)
{
    return croft_homes_find(croft_cluster_get_etcd(host), kind, owner, name, read, error);
}

GPtrArray *croft_directory_list(CroftHost *host, const char *name, const char *owner,
                                CroftEtcdRead read, GError **error)
{
    return croft_homes_list(croft_cluster_get_etcd(host), name, owner, read, error);
}

void croft_directory_add_move(CroftEtcdTxn *txn, const CroftHome *home, const char *target)
{
    CroftHome moved = *home;

    moved.host = (char *)target;
    moved.epoch++;
    croft_homes_add_change(txn, home, &moved);
}

void croft_directory_add_touch(CroftEtcdTxn *txn, const CroftHome *home)
{
    croft_homes_add_change(txn, home, home);
}

void croft_directory_add_removal(CroftEtcdTxn *txn, const CroftHome *home)
{
    croft_homes_add_change(txn, home, NULL);
}

static CroftHome home_of(CroftHost *host, const CroftNamed *named)
{
    return (CroftHome){(char *)named->kind,
                       (char *)named->id,
                       (char *)named->owner_name,
                       (char *)named->name,
                       (char *)croft_cluster_get_name(host),
                       named->epoch};
}

static gboolean agrees(const CroftHome *home, const CroftNamed *named)
{
    return g_str_equal(home->name, named->name) && g_str_equal(home->owner, named->owner_name);
}

/* To NAME-HOST, or to NAME and the start of its id. */
static gboolean rename_own(CroftHost *host, const CroftNamed *named, GPtrArray *notes,
                           GError **error)
{
    g_autofree char *name = g_strconcat(named->name, "-", croft_cluster_get_name(host), NULL);

    if (!croft_name_check(named->kind, name, NULL) ||
        !croft_records_rename(host, named->kind, named->id, name, NULL)) {
        g_free(name);
        name = g_strdup_printf("%.*s-%.8s", CROFT_NAME_MAX - 9, named->name, named->id);
        if (!croft_records_rename(host, named->kind, named->id, name, error))
            return FALSE;
    }
    if (g_str_equal(named->kind, CROFT_KIND_SANDBOX))
        host->on_sandbox_changed(host, named->id);

    g_autofree char *note =
        g_strdup_printf(_("Another host has the name \"%s\" of %s, so %s %s is now \"%s\""),
                        named->name, named->owner_name, named->kind, named->id, name);
    g_message("%s", note);
    if (notes != NULL)
        g_ptr_array_add(notes, g_steal_pointer(&note));
    return TRUE;
}

typedef enum {
    STEP_FAILED,
    STEP_AGAIN,
    STEP_DONE,
    STEP_REFUSED, /* a condition did not hold */
} Step;

/* Reads the entry before the record: a move makes its record first, and deletes the old one last.
 */
static Step settle_once(CroftHost *host, const char *id, CroftNamed **named, GError **error)
{
    GError *failure = NULL;
    g_autoptr(CroftHome) home = croft_directory_get(host, id, CROFT_ETCD_CURRENT, &failure);

    if (!allow_missing(g_steal_pointer(&failure), error))
        return STEP_FAILED;
    if (is_reserved(host, id))
        return STEP_DONE;
    *named = croft_records_get_named(host, id, &failure);
    if (!allow_missing(failure, error))
        return STEP_FAILED;
    if (home != NULL && !is_here(host, home)) {
        if (*named != NULL && host->on_home_elsewhere != NULL)
            croft_host_defer(host, host->on_home_elsewhere, id);
        return STEP_DONE;
    }
    if (*named == NULL ? home == NULL
                       : (*named)->is_moving || (home != NULL && agrees(home, *named)))
        return STEP_DONE;

    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    CroftHome wanted = *named != NULL ? home_of(host, *named) : (CroftHome){NULL};
    if (home != NULL)
        wanted.epoch = home->epoch;
    croft_homes_add_change(txn, home, *named != NULL ? &wanted : NULL);

    gint64 revision = croft_etcd_commit(croft_cluster_get_etcd(host), txn, error);
    if (revision <= 0)
        return revision < 0 ? STEP_FAILED : STEP_REFUSED;
    /* It may have been deleted meanwhile, by one who saw no entry to remove. */
    return *named != NULL ? STEP_AGAIN : STEP_DONE;
}

/*
 * Looks at who has a name that was refused. An entry of this host's that no record bears out is
 * removed. *@is_taken says whether the name is still another's.
 */
static gboolean check_holder(CroftHost *host, const CroftHome *wanted, gboolean *is_taken,
                             GError **error)
{
    GError *failure = NULL;
    g_autoptr(CroftHome) holder = croft_directory_find(host, wanted->kind, wanted->owner,
                                                       wanted->name, CROFT_ETCD_CURRENT, &failure);
    g_autofree CroftNamed *named = NULL;

    *is_taken = holder != NULL && !g_str_equal(holder->id, wanted->id);
    if (!*is_taken || !is_here(host, holder) || is_reserved(host, holder->id))
        return allow_missing(failure, error);
    if (settle_once(host, holder->id, &named, error) == STEP_FAILED)
        return FALSE;
    *is_taken = named != NULL && agrees(holder, named);
    return TRUE;
}

static gboolean fail_contended(GError **error)
{
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("Other hosts keep changing the same names: try again"));
}

static gboolean settle(CroftHost *host, const char *id, GPtrArray *notes, GError **error)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        g_autofree CroftNamed *named = NULL;
        Step step = settle_once(host, id, &named, error);
        gboolean is_taken = FALSE;

        if (step == STEP_FAILED || step == STEP_DONE)
            return step == STEP_DONE;
        if (step != STEP_REFUSED || named == NULL)
            continue;

        CroftHome wanted = home_of(host, named);
        if (!check_holder(host, &wanted, &is_taken, error) ||
            (is_taken && !rename_own(host, named, notes, error)))
            return FALSE;
    }
    return fail_contended(error);
}

void croft_directory_settle(CroftHost *host, const char *id)
{
    if (croft_cluster_is_member(host) &&
        (!croft_cluster_check_quorum(host, NULL) || !settle(host, id, NULL, NULL)))
        mark_stale(host);
}

/* *@taken counts from the first of @homes. */
static gboolean add_homes(CroftHost *host, const CroftHome *homes, guint count, guint *taken,
                          GError **error)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    for (guint i = 0; i < count; i++)
        croft_homes_add_change(txn, NULL, &homes[i]);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        gint64 revision = croft_etcd_commit(croft_cluster_get_etcd(host), txn, error);

        if (revision != 0)
            return revision > 0;
        for (*taken = 0; *taken < count; ++*taken) {
            gboolean is_taken = FALSE;

            if (!check_holder(host, &homes[*taken], &is_taken, error))
                return FALSE;
            if (is_taken)
                return croft_fail(error, CROFT_ERROR_NAME_TAKEN, _("The name \"%s\" is taken"),
                                  homes[*taken].name);
        }
    }
    return fail_contended(error);
}

static void set_reserved(const CroftReservation *reservation, gboolean is_reserved)
{
    CroftDirectory *directory = get_directory(reservation->host);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&directory->lock);

    for (char **id = reservation->ids; *id != NULL; id++) {
        if (is_reserved)
            g_hash_table_add(directory->reserved, *id);
        else
            g_hash_table_remove(directory->reserved, *id);
    }
}

CroftReservation *croft_directory_reserve(CroftHost *host, const char *kind, gint64 owner,
                                          const char *const *ids, const char *const *names,
                                          guint *taken, GError **error)
{
    g_autoptr(CroftReservation) reservation = g_new0(CroftReservation, 1);

    if (!croft_cluster_is_member(host))
        return g_steal_pointer(&reservation);

    g_autofree CroftOwnerRecord *record = croft_cluster_check_quorum(host, error)
                                              ? croft_records_get_owner(host, owner, error)
                                              : NULL;
    if (record == NULL)
        return NULL;

    guint count = g_strv_length((GStrv)ids);
    g_autofree CroftHome *homes = g_new(CroftHome, count);
    for (guint i = 0; i < count; i++)
        homes[i] = home_of(host, &(CroftNamed){kind, ids[i], names[i], record->name, 1});
    *reservation = (CroftReservation){host, g_strdupv((GStrv)ids)};
    set_reserved(reservation, TRUE);

    for (guint first = 0; first < count; first += CROFT_HOMES_AT_ONCE) {
        g_autoptr(GError) failure = NULL;
        guint position = 0;

        if (add_homes(host, homes + first, MIN(count - first, CROFT_HOMES_AT_ONCE), &position,
                      &failure))
            continue;
        if (taken != NULL)
            *taken = first + position;
        /* Whatever etcd did, nothing has been made. Asking it again now would only take as long. */
        if (failure->code == CROFT_ERROR_INTERRUPTED || failure->code == CROFT_ERROR_UNAVAILABLE) {
            failure->code = CROFT_ERROR_UNAVAILABLE;
            set_reserved(reservation, FALSE);
            g_clear_pointer(&reservation->ids, g_strfreev);
            mark_stale(host);
        }
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    return g_steal_pointer(&reservation);
}

void croft_reservation_free(CroftReservation *reservation)
{
    if (reservation->ids != NULL)
        set_reserved(reservation, FALSE);
    for (char **id = reservation->ids; id != NULL && *id != NULL; id++) {
        g_autofree CroftNamed *named = croft_records_get_named(reservation->host, *id, NULL);

        if (named == NULL)
            croft_directory_settle(reservation->host, *id);
    }
    g_strfreev(reservation->ids);
    g_free(reservation);
}

gboolean croft_directory_sync(CroftHost *host, GPtrArray *notes, GError **error)
{
    g_autoptr(GPtrArray) homes = croft_cluster_check_quorum(host, error)
                                     ? croft_directory_list(host, croft_cluster_get_name(host),
                                                            NULL, CROFT_ETCD_CURRENT, error)
                                     : NULL;
    g_autoptr(GPtrArray) records = homes != NULL ? croft_records_list_named(host, error) : NULL;
    g_autoptr(GHashTable) unmatched = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) ids = g_ptr_array_new();

    if (records == NULL)
        return FALSE;
    for (guint i = 0; i < homes->len; i++)
        g_hash_table_insert(unmatched, ((CroftHome *)homes->pdata[i])->id, homes->pdata[i]);
    for (guint i = 0; i < records->len; i++) {
        const CroftNamed *named = records->pdata[i];
        const CroftHome *home = g_hash_table_lookup(unmatched, named->id);

        if (home == NULL || !agrees(home, named))
            g_ptr_array_add(ids, (char *)named->id);
        g_hash_table_remove(unmatched, named->id);
    }

    g_autoptr(GList) orphans = g_hash_table_get_keys(unmatched);
    for (GList *each = orphans; each != NULL; each = each->next)
        g_ptr_array_add(ids, each->data);
    for (guint i = 0; i < ids->len; i++) {
        if (g_cancellable_set_error_if_cancelled(host->exiting, error) ||
            !settle(host, ids->pdata[i], notes, error))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_directory_remove_host(CroftHost *host, const char *name, GError **error)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        g_autoptr(GPtrArray) homes =
            croft_directory_list(host, name, NULL, CROFT_ETCD_CURRENT, error);

        if (homes == NULL || homes->len == 0)
            return homes != NULL;
        for (guint first = 0; first < homes->len; first += CROFT_HOMES_AT_ONCE) {
            g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

            for (guint i = first; i < MIN(homes->len, first + CROFT_HOMES_AT_ONCE); i++)
                croft_directory_add_removal(txn, homes->pdata[i]);
            if (croft_etcd_commit(croft_cluster_get_etcd(host), txn, error) < 0)
                return FALSE;
        }
    }
    return fail_contended(error);
}

static gpointer run(gpointer data)
{
    CroftHost *host = data;
    CroftDirectory *directory = get_directory(host);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&directory->lock);

    while (!directory->is_stopping) {
        gboolean was_stale = directory->is_stale;

        directory->is_stale = FALSE;
        g_mutex_unlock(&directory->lock);
        gboolean is_synced = croft_directory_sync(host, NULL, NULL);
        g_mutex_lock(&directory->lock);
        directory->is_stale |= !is_synced;

        gint64 now = g_get_monotonic_time();
        GTimeSpan rest = was_stale ? AFTER_DOUBT_INTERVAL : SYNC_INTERVAL;
        while (!directory->is_stopping &&
               g_cond_wait_until(&directory->changed, &directory->lock,
                                 now + (directory->is_stale ? RETRY_INTERVAL : rest)))
            continue;
    }
    return NULL;
}

void croft_directory_start(CroftHost *host)
{
    CroftDirectory *directory = get_directory(host);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&directory->lock);

    directory->is_stopping = FALSE;
    directory->is_stale = TRUE;
    directory->thread = g_thread_new("directory", run, host);
}

void croft_directory_stop(CroftHost *host)
{
    CroftDirectory *directory = get_directory(host);

    g_mutex_lock(&directory->lock);
    directory->is_stopping = TRUE;
    g_cond_signal(&directory->changed);
    g_mutex_unlock(&directory->lock);
    g_clear_pointer(&directory->thread, g_thread_join);
}

CroftDirectory *croft_directory_new(void)
{
    CroftDirectory *directory = g_new0(CroftDirectory, 1);

    g_mutex_init(&directory->lock);
    g_cond_init(&directory->changed);
    directory->reserved = g_hash_table_new(g_str_hash, g_str_equal);
    return directory;
}

void croft_directory_free(CroftDirectory *directory)
{
    g_hash_table_unref(directory->reserved);
    g_mutex_clear(&directory->lock);
    g_cond_clear(&directory->changed);
    g_free(directory);
}
