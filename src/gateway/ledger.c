/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/ledger.h"

#include <glib/gi18n.h>

#include "gateway/site.h"

typedef struct {
    char *key_id;
    gboolean confirmed, revoked;
    gint64 expires;
} Entry;

struct CroftLedger {
    GMutex lock;
    GCond request_ended;
    GHashTable *entries; /* by CroftRequest, whose socket is open while it is here */
    CroftTally *tally;
};

static void entry_free(gpointer data)
{
    Entry *entry = data;

    g_free(entry->key_id);
    g_free(entry);
}

CroftLedger *croft_ledger_new(void)
{
    CroftLedger *ledger = g_new0(CroftLedger, 1);

    g_mutex_init(&ledger->lock);
    g_cond_init(&ledger->request_ended);
    ledger->entries = g_hash_table_new_full(NULL, NULL, NULL, entry_free);
    ledger->tally = croft_tally_new(CROFT_RESOURCE_CONNECTIONS);
    return ledger;
}

void croft_ledger_free(CroftLedger *ledger)
{
    g_hash_table_unref(ledger->entries);
    croft_tally_free(ledger->tally);
    g_mutex_clear(&ledger->lock);
    g_cond_clear(&ledger->request_ended);
    g_free(ledger);
}

static gboolean check_room(const CroftTally *tally, const CroftShare *shares, GError **error)
{
    for (gsize i = 0; i < CROFT_REQUEST_SHARES && shares[i].kind != NULL; i++) {
        if (!croft_tally_share_has_room(tally, &shares[i], 1))
            return croft_fail(
                error, CROFT_ERROR_RATE_LIMITED,
                _("Too many connections are open (%s may have %d): close some, or wait"),
                _(shares[i].kind->whose), (int)shares[i].kind->most[CROFT_RESOURCE_CONNECTIONS]);
    }
    return croft_tally_total_has_room(tally, &shares[0], 1) ||
           croft_fail(error, CROFT_ERROR_RATE_LIMITED,
                      _("Too many connections are open on this host: close some, or wait"));
}

gboolean croft_ledger_charge(CroftRequest *request, const CroftShare shares[CROFT_REQUEST_SHARES],
                             GError **error)
{
    CroftLedger *ledger = request->ledger;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);

    croft_tally_add(ledger->tally, request->shares, -1);

    gboolean has_room = check_room(ledger->tally, shares, error);
    if (has_room) {
        memcpy(request->shares, shares, sizeof request->shares);
        if (!g_hash_table_contains(ledger->entries, request))
            g_hash_table_insert(ledger->entries, request, g_new0(Entry, 1));
    }
    croft_tally_add(ledger->tally, request->shares, 1);
    return has_room;
}

gboolean croft_ledger_is_full(CroftLedger *ledger, const CroftShare *share)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);

    return !croft_tally_share_has_room(ledger->tally, share, 1);
}

void croft_ledger_remove(CroftRequest *request)
{
    CroftLedger *ledger = request->ledger;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);

    croft_tally_add(ledger->tally, request->shares, -1);
    g_hash_table_remove(ledger->entries, request);
    g_cond_signal(&ledger->request_ended);
}

void croft_ledger_propose_key(CroftRequest *request, const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&request->ledger->lock);
    Entry *entry = g_hash_table_lookup(request->ledger->entries, request);

    g_free(entry->key_id);
    *entry = (Entry){g_strdup(id)};
}

gboolean croft_ledger_confirm_key(CroftRequest *request, gint64 expires, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&request->ledger->lock);
    Entry *entry = g_hash_table_lookup(request->ledger->entries, request);

    if (entry->revoked)
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("The key has been revoked: make another with croft key create"));
    entry->confirmed = TRUE;
    entry->expires = expires;
    return TRUE;
}

void croft_ledger_forget_key(CroftRequest *request)
{
    croft_ledger_propose_key(request, NULL);
}

/* Either those with @id, or those that expired before @now. */
static void revoke_where(CroftLedger *ledger, const char *id, gint64 now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    GHashTableIter iter;
    CroftRequest *request;
    Entry *entry;

    g_hash_table_iter_init(&iter, ledger->entries);
    while (g_hash_table_iter_next(&iter, (gpointer *)&request, (gpointer *)&entry)) {
        if (id != NULL ? g_strcmp0(entry->key_id, id) != 0
                       : entry->expires == 0 || entry->expires > now)
            continue;
        entry->revoked = TRUE;
        if (entry->confirmed) {
            g_atomic_int_set(&request->revoked, TRUE);
            shutdown(request->socket, SHUT_RDWR);
        }
    }
}

void croft_ledger_revoke(CroftLedger *ledger, const char *id)
{
    revoke_where(ledger, id, 0);
}

void croft_ledger_revoke_expired(CroftLedger *ledger)
{
    revoke_where(ledger, NULL, g_get_real_time());
}

static void key_in_use_free(gpointer data)
{
    CroftKeyInUse *key = data;

    g_free(key->id);
    g_free(key->key);
    g_free(key);
}

GPtrArray *croft_ledger_list_keys(CroftLedger *ledger)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *keys = g_ptr_array_new_with_free_func(key_in_use_free);
    GHashTableIter iter;
    CroftRequest *request;
    Entry *entry;

    g_hash_table_iter_init(&iter, ledger->entries);
    while (g_hash_table_iter_next(&iter, (gpointer *)&request, (gpointer *)&entry)) {
        if (!entry->confirmed || entry->key_id == NULL ||
            !g_hash_table_add(seen, request->credential))
            continue;

        CroftKeyInUse key = {g_strdup(entry->key_id), g_strdup(request->credential),
                             request->site->audience};
        g_ptr_array_add(keys, g_memdup2(&key, sizeof key));
    }
    return keys;
}

static void cut(gpointer request, gpointer entry, gpointer unused)
{
    shutdown(((CroftRequest *)request)->socket, SHUT_RDWR);
}

void croft_ledger_end_all(CroftLedger *ledger, GTimeSpan grace)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ledger->lock);
    gint64 deadline = g_get_monotonic_time() + grace;

    while (g_hash_table_size(ledger->entries) > 0 &&
           g_cond_wait_until(&ledger->request_ended, &ledger->lock, deadline))
        continue;
    g_hash_table_foreach(ledger->entries, cut, NULL);
}
