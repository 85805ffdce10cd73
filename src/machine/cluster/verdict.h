/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * How a move ends with one runnable copy, wherever it is cut short.
 *
 * The source stops the sandbox, and durably marks it as leaving, with the revision of its entry in
 * the directory. The target durably records it as arriving, with the same revision, and then
 * changes the home in a transaction that expects that revision. Neither runs a marked sandbox.
 * While the entry has that revision, the transaction may still be on its way. Whoever wants to
 * know sooner writes the entry again, unchanged: after that fence, the entry has the answer.
 */
#pragma once

#include "machine/cluster/directory.h"
#include "machine/records/transits.h"

typedef enum {
    CROFT_VERDICT_FENCE, /* and ask again */
    CROFT_VERDICT_KEEP,
    CROFT_VERDICT_DROP,
    CROFT_VERDICT_SET_ASIDE, /* it must not run, but its disk may be the only one */
} CroftVerdict;

/*
 * @home is the entry, read with quorum, or NULL if there is none. @are_members tells whether this
 * host and the peer are both still members of the cluster.
 */
CroftVerdict croft_verdict_reach(const CroftTransit *transit, const char *self,
                                 const CroftHome *home, gboolean are_members);
