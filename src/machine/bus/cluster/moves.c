/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/admin/forget.h"
#include "machine/bus/cluster/part.h"
#include "machine/cluster/s3.h"
#include "machine/sandbox/arrival.h"
#include "machine/sandbox/departure.h"
#include "machine/sandbox/move.h"
#include "machine/sandbox/s3-copier.h"

#define TICK_SECONDS 2

static guint ticks;

static gboolean on_tick(gpointer host)
{
    croft_host_defer(host, croft_moves_finish, NULL);
    return G_SOURCE_CONTINUE;
}

static void start(CroftHost *host)
{
    ticks = g_timeout_add_seconds(TICK_SECONDS, on_tick, host);
    croft_s3_copier_start(host);
}

static void stop(CroftHost *host)
{
    g_clear_handle_id(&ticks, g_source_remove);
    croft_s3_copier_stop();
}

/* What is still in transit is set aside at its next use, and old copies do no harm. */
static gboolean leave(CroftHost *host, GError **error)
{
    croft_moves_settle_all(host);
    croft_s3_copier_remove_all(host);
    return TRUE;
}

static void describe(CroftHost *host, GVariantDict *status)
{
    if (croft_s3_is_configured(host))
        g_variant_dict_insert(status, CROFT_STATUS_HAS_S3, "b", TRUE);
}

static const CroftRemoteOperation operations[] = {
    {CROFT_OPERATION_OFFER, croft_arrival_consider},
    {CROFT_OPERATION_TAKE, croft_arrival_take},
    {CROFT_OPERATION_RECOVER, croft_forget_recover},
    {NULL},
};

const CroftClusterPart croft_moves_part = {
    .start = start,
    .stop = stop,
    .leave = leave,
    .forget = croft_forget_recover_all,
    .describe = describe,
    .operations = operations,
};
