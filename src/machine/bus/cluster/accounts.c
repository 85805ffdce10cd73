/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Owners, keys, variables, secrets, logins, limits and idempotency keys in a cluster. */
#include "machine/account/claim.h"
#include "machine/account/consents.h"
#include "machine/account/contact.h"
#include "machine/account/key-hosts.h"
#include "machine/account/merge.h"
#include "machine/account/owner-admin.h"
#include "machine/account/replica.h"
#include "machine/account/secrets.h"
#include "machine/account/slices.h"
#include "machine/account/totals.h"
#include "machine/account/upkeep.h"
#include "machine/base/signals.h"
#include "machine/bus/cluster/commands.h"
#include "machine/bus/cluster/part.h"
#include "machine/bus/replay.h"
#include "machine/cluster/home-cache.h"
#include "machine/records/keys.h"

static gboolean check_join(CroftHost *host, GError **error)
{
    return croft_records_reset_shared(host, error) && croft_accounts_merge_check(host, error);
}

static gboolean join(CroftHost *host, GPtrArray *notes, GError **error)
{
    return croft_accounts_merge(host, notes, error) && croft_idempotency_pin_all(host, error);
}

static void start(CroftHost *host)
{
    croft_replica_start(host);
    croft_contact_start(host);
    croft_accounts_upkeep_start(host);
}

static void stop(CroftHost *host)
{
    croft_accounts_upkeep_stop();
    croft_contact_stop();
    croft_replica_stop();
}

static gboolean leave(CroftHost *host, GError **error)
{
    g_auto(GStrv) revoked = croft_records_delete_keys_of_absent(host, error);

    if (revoked == NULL || !croft_records_reset_slices(host, error))
        return FALSE;
    croft_signal_revoked(host, revoked);

    /* What is left without quorum comes back when the others forget this host. */
    G_GNUC_UNUSED gboolean is_returned =
        croft_cluster_check_quorum(host, NULL) &&
        croft_ledger_forget(croft_cluster_get_etcd(host), croft_cluster_get_name(host), NULL);
    return TRUE;
}

static gboolean forget(CroftHost *host, const char *name, GPtrArray *notes, GError **error)
{
    return croft_ledger_forget(croft_cluster_get_etcd(host), name, error) &&
           croft_records_add_departure(host, NULL, error);
}

static GVariant *check_signature_anywhere(CroftBusRequest *request, GError **error)
{
    g_autoptr(GError) failure = NULL;
    GVariant *reply = croft_route_here(request, &failure);

    if (reply != NULL)
        return reply;

    g_autoptr(GPtrArray) answers = g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_UNAUTHORIZED)
                                       ? croft_route_to_all(request, NULL)
                                       : g_ptr_array_new();
    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];

        if (answer->result != NULL)
            return g_variant_ref(answer->result);
    }
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

/* A former home refuses it like any wrong signature, so the home is then looked up afresh. */
static GVariant *route_check_signature(CroftBusRequest *request, GError **error)
{
    const char *id = croft_vardict_text(request->options, "sandbox");
    g_autoptr(CroftHome) home = NULL;

    if (id == NULL)
        return check_signature_anywhere(request, error);

    GVariant *reply = croft_route_to_home(request, CROFT_KIND_SANDBOX, id, NULL);
    if (reply != NULL ||
        !croft_home_cache_find(request->host, CROFT_KIND_SANDBOX, NULL, id, TRUE, &home, error))
        return reply;
    return home != NULL ? croft_route_to(request, home->host, NULL, error)
                        : croft_route_here(request, error);
}

static GVariant *route_use_code(CroftBusRequest *request, GError **error)
{
    const char *name = croft_consent_get_host(croft_bus_request_get_name(request));
    g_autoptr(CroftClusterHost) member =
        name != NULL ? croft_cluster_find_host(request->host, name, NULL) : NULL;

    return member != NULL ? croft_route_to(request, name, NULL, error)
                          : croft_route_here(request, error);
}

const CroftClusterPart croft_accounts_part = {
    .check_join = check_join,
    .join = join,
    .start = start,
    .stop = stop,
    .leave = leave,
    .forget = forget,
    .describe = croft_claim_describe_host,
    .operations =
        (const CroftRemoteOperation[]){
            {CROFT_CLAIM_ASK_HOLDER, croft_claim_handle_holder},
            {CROFT_CONTACT_ASK, croft_contact_handle_ask},
            {CROFT_KEYS_ASK_USES, croft_keys_handle_uses},
            {CROFT_KEYS_NOTE_MADE, croft_keys_handle_made},
            {CROFT_OWNERS_SETTLE, croft_owners_handle_settle},
            {CROFT_REPLAY_ASK, croft_replay_handle_ask},
            {CROFT_REPLICA_AWAIT, croft_replica_handle_await},
            {CROFT_SECRETS_ASK_GRANTEES, croft_secrets_handle_grantees},
            {CROFT_SLICES_YIELD, croft_slices_handle_yield},
            {CROFT_TOTALS_ASK, croft_totals_handle_ask},
            {NULL},
        },
    .routes =
        (const CroftRoute[]){
            {"BeginExec", croft_route_begin_exec},
            {"FinishExec", croft_route_finish_exec},
            {"UseCode", route_use_code},
            {"CheckSignature", route_check_signature},
            {NULL},
        },
};
