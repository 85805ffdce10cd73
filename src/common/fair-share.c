/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/fair-share.h"

struct CroftFairShare {
    gint64 left, ratio;
    GHashTable *held; /* by holder; no entry for one that has nothing */
};

CroftFairShare *croft_fair_share_new(gint64 total, gint64 ratio)
{
    CroftFairShare share = {total, ratio,
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};

    return g_memdup2(&share, sizeof share);
}

void croft_fair_share_free(CroftFairShare *share)
{
    g_hash_table_unref(share->held);
    g_free(share);
}

gboolean croft_fair_share_allows(const CroftFairShare *share, const char *holder, gint64 amount)
{
    return croft_fair_share_held(share, holder) <= (share->left - amount) * share->ratio;
}

void croft_fair_share_add(CroftFairShare *share, const char *holder, gint64 change)
{
    share->left -= change;
    croft_fair_share_add_exempt(share, holder, change);
}

void croft_fair_share_add_exempt(CroftFairShare *share, const char *holder, gint64 change)
{
    gint64 held = croft_fair_share_held(share, holder) + change;

    if (held == 0)
        g_hash_table_remove(share->held, holder);
    else
        g_hash_table_insert(share->held, g_strdup(holder), GSIZE_TO_POINTER(held));
}

gint64 croft_fair_share_held(const CroftFairShare *share, const char *holder)
{
    return (gint64)GPOINTER_TO_SIZE(g_hash_table_lookup(share->held, holder));
}

gint64 croft_fair_share_left(const CroftFairShare *share)
{
    return share->left;
}
