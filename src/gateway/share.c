/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/share.h"

#include <glib/gi18n.h>

#define LIMITS(kind) CROFT_SHARE_##kind##_CONNECTIONS, CROFT_SHARE_##kind##_CALLS

const CroftShareKind croft_share_user = {N_("a user"), LIMITS(OWNER)};
const CroftShareKind croft_share_owner = {N_("an owner's keys"), LIMITS(OWNER)};
const CroftShareKind croft_share_sandbox = {N_("the keys to one sandbox"), LIMITS(SANDBOX)};
const CroftShareKind croft_share_door = {N_("callers who are not yet identified"), LIMITS(DOOR)};
const CroftShareKind croft_share_strangers = {N_("callers without a key"), LIMITS(STRANGERS)};
const CroftShareKind croft_share_address = {N_("an address without a key"), LIMITS(ADDRESS)};

CroftShare croft_share(const CroftShareKind *kind, const char *name)
{
    CroftShare share = {kind};

    g_snprintf(share.name, sizeof share.name, "%s:%s", kind->whose, name);
    return share;
}

GHashTable *croft_tally_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

int croft_tally_get(GHashTable *tally, const CroftShare *share)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(tally, share->name));
}

void croft_tally_add(GHashTable *tally, const CroftShare shares[CROFT_REQUEST_SHARES], int change)
{
    for (gsize i = 0; i < CROFT_REQUEST_SHARES && shares[i].kind != NULL; i++) {
        int count = croft_tally_get(tally, &shares[i]) + change;

        if (count == 0)
            g_hash_table_remove(tally, shares[i].name);
        else
            g_hash_table_insert(tally, g_strdup(shares[i].name), GINT_TO_POINTER(count));
    }
}
