/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/share.h"

#include <glib/gi18n.h>

#define LIMITS(kind)                                                                               \
    CROFT_SHARE_##kind##_CONNECTIONS, CROFT_SHARE_##kind##_CALLS, CROFT_SHARE_##kind##_BYTES

const CroftShareKind croft_share_user = {N_("a user"), {LIMITS(OWNER)}};
const CroftShareKind croft_share_owner = {N_("an owner's keys"), {LIMITS(OWNER)}};
const CroftShareKind croft_share_root = {N_("root"), {LIMITS(OWNER)}};
const CroftShareKind croft_share_sandbox = {N_("the keys to one sandbox"), {LIMITS(SANDBOX)}};
const CroftShareKind croft_share_door = {N_("callers who are not yet identified"),
                                         {CROFT_SHARE_DOOR_CONNECTIONS, CROFT_SHARE_DOOR_CALLS}};
const CroftShareKind croft_share_strangers = {N_("callers without a key"), {LIMITS(STRANGERS)}};
const CroftShareKind croft_share_address = {N_("an address without a key"), {LIMITS(ADDRESS)}};
const CroftShareKind croft_share_refused = {N_("an owner's refused requests"),
                                            {CROFT_SHARE_REFUSED_CONNECTIONS}};

static const gint64 totals[CROFT_N_RESOURCES] = {LIMITS(ALL)};
static const gint64 reserves[CROFT_N_RESOURCES] = {LIMITS(RESERVE)};
/* A share gets more only while it has at most this many times what would be left. */
static const gint64 ratios[CROFT_N_RESOURCES] = {1, 3, 1};

struct CroftTally {
    CroftResource resource;
    GHashTable *counts; /* by the share's name; nothing for one whose count is 0 */
    gint64 total;
};

CroftShare croft_share(const CroftShareKind *kind, const char *name)
{
    CroftShare share = {kind};

    g_snprintf(share.name, sizeof share.name, "%s:%s", kind->whose, name);
    return share;
}

CroftTally *croft_tally_new(CroftResource resource)
{
    CroftTally tally = {resource, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};

    return g_memdup2(&tally, sizeof tally);
}

void croft_tally_free(CroftTally *tally)
{
    g_hash_table_unref(tally->counts);
    g_free(tally);
}

gint64 croft_tally_get(const CroftTally *tally, const CroftShare *share)
{
    return (gint64)GPOINTER_TO_SIZE(g_hash_table_lookup(tally->counts, share->name));
}

void croft_tally_add(CroftTally *tally, const CroftShare shares[CROFT_REQUEST_SHARES],
                     gint64 change)
{
    if (shares[0].kind != NULL && shares[0].kind != &croft_share_door)
        tally->total += change;
    for (gsize i = 0; i < CROFT_REQUEST_SHARES && shares[i].kind != NULL; i++) {
        gint64 count = croft_tally_get(tally, &shares[i]) + change;

        if (count == 0)
            g_hash_table_remove(tally->counts, shares[i].name);
        else
            g_hash_table_insert(tally->counts, g_strdup(shares[i].name), GSIZE_TO_POINTER(count));
    }
}

gboolean croft_tally_share_has_room(const CroftTally *tally, const CroftShare *share, gint64 amount)
{
    return croft_tally_get(tally, share) + amount <= share->kind->most[tally->resource];
}

gboolean croft_tally_total_has_room(const CroftTally *tally, const CroftShare *share, gint64 amount)
{
    gint64 left = totals[tally->resource] - tally->total - amount;

    /* Anyone behind the door may be root. */
    if (share->kind == &croft_share_door)
        return TRUE;
    if (share->kind == &croft_share_root)
        return left + reserves[tally->resource] >= 0;
    return croft_tally_get(tally, share) <= left * ratios[tally->resource];
}
