/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/selection.h"

#include "machine/records/quotas.h"
#include "machine/records/row.h"

#define IS_UP "state NOT IN ('stopped', 'failed')"
#define COLUMNS                                                                                    \
    "SELECT id, s.owner, machine, last_activity, " IS_UP " AS is_up,"                              \
    " state = 'running' AS is_running, ?1 AS now FROM "
#define ALL COLUMNS "sandboxes s"
/* Stopped sandboxes pile up, and what runs every half second must not pass over them. */
#define UP ALL " INDEXED BY sandboxes_up WHERE " IS_UP
#define LEASED ALL " INDEXED BY sandboxes_by_lease WHERE lease NOT NULL"

G_STATIC_ASSERT(CROFT_BUDGET_EXHAUSTED == 2);

/* ?1 is the time. Each has it as a column, so that all take the same arguments. */
static const char *const queries[CROFT_N_SELECTIONS] = {
    [CROFT_SELECT_UP] = UP,
    [CROFT_SELECT_RUNNING] = UP " AND state = 'running'",
    [CROFT_SELECT_RUNNING_OR_SUSPENDED] = UP " AND state IN ('running', 'suspended')",
    [CROFT_SELECT_STARTING_OR_STOPPING] = UP " AND state IN ('starting', 'stopping')",
    [CROFT_SELECT_STOPPING_FOR_MEMORY] = UP " AND state = 'stopping' AND stop_cause = 'memory'",
    [CROFT_SELECT_STOPPED] = ALL " WHERE state = 'stopped'",
    [CROFT_SELECT_WITH_MACHINE] = ALL " WHERE machine > ''",
    [CROFT_SELECT_WITH_CAUSE] = ALL " WHERE stop_cause NOT NULL",
    [CROFT_SELECT_UP_OR_SAVED_BY_HOST] =
        ALL " WHERE " IS_UP " OR stop_cause = 'host' ORDER BY owner, last_activity DESC",
    [CROFT_SELECT_OVER_BUDGET] = COLUMNS "accounts a CROSS JOIN sandboxes s INDEXED BY sandboxes_up"
                                         " ON s.owner = a.owner WHERE notice = 2 AND " IS_UP,
    [CROFT_SELECT_DUE_FOR_DELETION] =
        ALL " WHERE delete_at <= ?1 UNION ALL " LEASED " AND last_activity + lease <= ?1",
    [CROFT_SELECT_DUE_FOR_STOP] =
        ALL " WHERE expires_at <= ?1 UNION ALL " UP " AND last_activity + idle_stop <= ?1",
    [CROFT_SELECT_ONE_TIMED_DELETION] =
        ALL " WHERE delete_at NOT NULL UNION ALL " LEASED " LIMIT 1",
};

CROFT_ROW_TYPE(summary_type, CroftSandboxSummary, CROFT_COLUMN(CroftSandboxSummary, id),
               CROFT_COLUMN(CroftSandboxSummary, owner), CROFT_COLUMN(CroftSandboxSummary, machine),
               CROFT_COLUMN(CroftSandboxSummary, last_activity),
               CROFT_COLUMN(CroftSandboxSummary, is_up),
               CROFT_COLUMN(CroftSandboxSummary, is_running));

GPtrArray *croft_records_select(CroftHost *host, CroftSelection selection, GError **error)
{
    GPtrArray *rows =
        croft_database_query(host->records, error, queries[selection], "x", g_get_real_time());

    return croft_rows_decode(&summary_type, rows);
}
