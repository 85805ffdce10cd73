/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The Manager's methods for sandboxes and the host. */
#include <glib/gi18n.h>

#include "api/methods.h"
#include "common/names.h"
#include "common/vardict.h"
#include "machine/account/history.h"
#include "machine/account/reach.h"
#include "machine/admin/admin.h"
#include "machine/base/egress.h"
#include "machine/bus/replay.h"
#include "machine/cluster/cluster.h"
#include "machine/image/pull.h"
#include "machine/records/listing.h"
#include "machine/sandbox/create.h"
#include "machine/sandbox/describe.h"
#include "machine/sandbox/move.h"
#include "machine/sandbox/timers.h"
#include "machine/sandbox/variables.h"

static GVariant *reply_path(const char *id)
{
    g_autofree char *path = g_strconcat(CROFT_SANDBOXES_PATH "/", id, NULL);

    return g_variant_new("(o)", path);
}

static gboolean check_create(const CroftCreateRequest *create, GError **error)
{
    if ((create->image != NULL) + (create->snapshot != NULL) + (create->snapshot_labels != NULL) >
        1)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Give only one of \"image\", \"fromSnapshot\" and \"fromLabels\""));
    if (create->snapshot_labels != NULL && g_variant_n_children(create->snapshot_labels) == 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"fromLabels\" needs at least one label"));
    return (create->name == NULL || croft_name_check("sandbox", create->name, error)) &&
           croft_bus_check_labels(create->labels, error) &&
           croft_bus_check_labels(create->snapshot_labels, error) &&
           croft_variables_check_given(create->variables, error);
}

/* In a cluster, a create has been passed on to the host that it names, if there is one. */
static gboolean check_host(CroftHost *host, const char *name, GError **error)
{
    if (name == NULL || g_str_equal(name, croft_cluster_get_name(host)))
        return TRUE;

    g_autofree char *quoted = croft_quote(name);
    return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                      _("There is no host %s: \"croft hosts\" lists them"), quoted);
}

static gboolean parse_access(const char *access, gboolean *is_owner, GError **error)
{
    *is_owner = g_strcmp0(access, "owner") == 0;
    return *is_owner || access == NULL || g_str_equal(access, "self") ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"access\" must be self or owner"));
}

static GVariant *make_sandbox(CroftBusRequest *request, gpointer data,
                              const CroftIdempotency *idempotency, GError **error)
{
    CroftCreateRequest *create = data;

    create->idempotency = idempotency;
    if (create->image != NULL && create->may_pull &&
        !croft_pull_if_missing(request->host, &request->owner, create->image, error))
        return NULL;

    g_autofree char *id = croft_sandbox_create(request->host, &request->owner, create, error);
    g_autoptr(CroftSandbox) sandbox =
        id != NULL && croft_reach_add(request->host, &request->owner, id, error)
            ? croft_sandbox_read(request->host, id, error)
            : NULL;
    return sandbox != NULL ? croft_sandbox_describe(sandbox, TRUE, error) : NULL;
}

/* Returns its description. */
static GVariant *create_sandbox(CroftBusRequest *request, const CroftCreateSandboxOptions *options,
                                GError **error)
{
    const CroftSettings *settings = &request->host->settings;
    const char *name = croft_bus_request_get_name(request);
    CroftCreateRequest create = {
        .name = name[0] != '\0' ? name : NULL,
        .size = CROFT_BUS_SIZE(options),
        .image = options->image,
        .snapshot = options->from_snapshot,
        .snapshot_labels = options->from_labels,
        .may_pull = !options->has_pull || options->pull,
        .entrypoint = options->entrypoint,
        .isolated = options->isolated,
        .no_env = options->no_env,
        .secrets = options->secrets,
        .volumes = options->volumes,
        .networks = options->networks,
        .variables = options->env,
        .labels = options->labels,
        .idle_stop = options->has_idle_stop_minutes ? options->idle_stop_minutes
                                                    : settings->default_idle_stop,
        .ttl = options->has_ttl_seconds ? options->ttl_seconds : settings->default_ttl,
        .delete_after = options->delete_after_seconds,
        .lease = options->lease_seconds,
        .wait = options->wait,
    };
    CroftKeyedCall call = {CROFT_MAKE_SANDBOX, options->idempotency_key, name};
    g_autofree char *egress = NULL;

    if (!check_create(&create, error) || !check_host(request->host, options->host, error) ||
        !parse_access(options->access, &create.owner_access, error) ||
        (options->has_egress &&
         (create.egress = egress = croft_egress_from_option(options->egress, error)) == NULL))
        return NULL;
    return croft_replay_or_make(request, &call, make_sandbox, &create, error);
}

GVariant *croft_handle_create(CroftBusRequest *request, const CroftCreateSandboxOptions *options,
                              GError **error)
{
    g_autoptr(GVariant) sandbox = create_sandbox(request, options, error);

    return sandbox != NULL ? reply_path(croft_vardict_text(sandbox, "id")) : NULL;
}

GVariant *croft_handle_create_sandbox(CroftBusRequest *request,
                                      const CroftCreateSandboxOptions *options, GError **error)
{
    g_autoptr(GVariant) sandbox = create_sandbox(request, options, error);

    return croft_reply_one(sandbox);
}

GVariant *croft_handle_get_sandbox(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_find(
        request->host, &request->owner, croft_bus_request_get_name(request), error);

    return sandbox != NULL ? reply_path(sandbox->id) : NULL;
}

GVariant *croft_handle_move(CroftBusRequest *request, const CroftMoveOptions *options,
                            GError **error)
{
    CroftMoveRequest move = {options->host, options->allow_cold_boot};
    g_autoptr(GVariant) description =
        croft_sandbox_move(request->host, request->sandbox, &move, error);

    return croft_reply_one(description);
}

GVariant *croft_handle_list_sandboxes(CroftBusRequest *request,
                                      const CroftListSandboxesOptions *options, GError **error)
{
    CroftListing listing = {
        .labels = options->labels,
        .states = options->state,
        .cursor = options->cursor,
        .limit = options->limit,
        .newest_first = options->newest_first,
        .evicted_runs = options->evicted_as_running,
        .notes_departure = request->origin != NULL,
    };

    if (options->all_owners && !request->owner.is_root) {
        croft_fail(error, CROFT_ERROR_FORBIDDEN, _("Only root may list every owner's sandboxes"));
        return NULL;
    }
    listing.owner = options->all_owners ? NULL : &request->owner;

    return croft_reply_one(croft_sandboxes_describe(request->host, &listing, error));
}

/* Redaction cannot find every secret, so seeing command lines needs the right to run one. */
static gboolean may_see_commands(CroftBusRequest *request)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_find(request->host, &request->owner,
                                                         croft_bus_request_get_name(request), NULL);
    CroftAccessRequest attempt = {"Exec", sandbox, NULL, request->options};

    if (request->rights.key[0] != '\0' || request->rights.guest[0] != '\0')
        return croft_rights_check(request->host, &request->rights, &attempt, NULL);

    /* Reading the history must not make polkit ask for a password. */
    CroftCaller caller = *request->caller;
    caller.interactive = FALSE;
    return croft_caller_authorize(request->host, &caller, CROFT_ACTION_MANAGE, NULL);
}

GVariant *croft_handle_get_history(CroftBusRequest *request, const CroftGetHistoryOptions *options,
                                   GError **error)
{
    gint64 before = options->has_before ? options->before : G_MAXINT64;

    return croft_reply_one(croft_history_get(request->host, &request->owner,
                                             croft_bus_request_get_name(request), options->limit,
                                             before, may_see_commands(request), error));
}

GVariant *croft_handle_status(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_admin_status(request->host, error));
}

GVariant *croft_handle_diagnose(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_admin_diagnose(request->host));
}

GVariant *croft_handle_collect(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_admin_collect(request->host, error));
}

GVariant *croft_handle_save_all(CroftBusRequest *request, GError **error)
{
    return croft_admin_save_all(request->host, error) ? croft_call_reply_nothing() : NULL;
}

GVariant *croft_handle_restore_all(CroftBusRequest *request, GError **error)
{
    return croft_admin_restore_all(request->host, error) ? croft_call_reply_nothing() : NULL;
}

GVariant *croft_handle_drain(CroftBusRequest *request, const CroftDrainOptions *options,
                             GError **error)
{
    return croft_reply_done(croft_admin_drain(request->host, options->grace_seconds, error));
}

GVariant *croft_handle_undrain(CroftBusRequest *request, GError **error)
{
    return croft_admin_undrain(request->host, error) ? croft_call_reply_nothing() : NULL;
}
