/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/verdict.h"

CroftVerdict croft_verdict_reach(const CroftTransit *transit, const char *self,
                                 const CroftHome *home, gboolean are_members)
{
    if (transit->role == CROFT_ROLE_ASTRAY)
        return CROFT_VERDICT_SET_ASIDE;
    if (home != NULL && home->revision == transit->revision)
        return CROFT_VERDICT_FENCE;
    if (home != NULL && g_str_equal(home->host, self))
        return CROFT_VERDICT_KEEP;
    /* Between members, the other copy has lived on or was deleted. A forget may have lost it. */
    return are_members ? CROFT_VERDICT_DROP : CROFT_VERDICT_SET_ASIDE;
}
