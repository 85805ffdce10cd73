/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The Manager's methods for sandboxes, images and the host. */
#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/account/history.h"
#include "machine/account/reach.h"
#include "machine/admin/admin.h"
#include "machine/base/egress.h"
#include "machine/bus/methods.h"
#include "machine/bus/replay.h"
#include "machine/node/store.h"
#include "machine/records/listing.h"
#include "machine/sandbox/create.h"
#include "machine/sandbox/describe.h"
#include "machine/sandbox/timers.h"
#include "machine/sandbox/variables.h"

#define DRAIN_GRACE_MAX G_TIME_SPAN_DAY
#define HISTORY_PAGE 1000
#define HISTORY_PAGE_MAX 2000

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

static gboolean parse_access(const char *access, gboolean *is_owner, GError **error)
{
    *is_owner = g_str_equal(access, "owner");
    return *is_owner || g_str_equal(access, "self") ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"access\" must be self or owner"));
}

static GVariant *make_sandbox(CroftBusRequest *request, gpointer data,
                              const CroftIdempotency *idempotency, GError **error)
{
    CroftCreateRequest *create = data;

    create->idempotency = idempotency;

    g_autofree char *id = croft_sandbox_create(request->host, &request->owner, create, error);
    g_autoptr(CroftSandbox) sandbox =
        id != NULL && croft_reach_add(request->host, &request->owner, id, error)
            ? croft_sandbox_read(request->host, id, error)
            : NULL;
    return sandbox != NULL ? croft_sandbox_describe(sandbox, TRUE, error) : NULL;
}

/* Returns its description. */
static GVariant *create_sandbox(CroftBusRequest *request, GError **error)
{
    const char *name = croft_bus_request_get_name(request);
    CroftCreateRequest create = {
        .name = name[0] != '\0' ? name : NULL,
        .idle_stop = request->host->settings.default_idle_stop,
        .ttl = request->host->settings.default_ttl,
    };
    CroftKeyedCall call = {CROFT_MAKE_SANDBOX, NULL, name};
    const char *access = "self";
    GVariant *given_egress = NULL;
    g_autofree char *egress = NULL;
    const CroftOption known[] = {
        CROFT_SIZE_OPTIONS(create.size),
        {"image", CROFT_OPTION_STRING, &create.image},
        {"fromSnapshot", CROFT_OPTION_STRING, &create.snapshot},
        {"fromLabels", CROFT_OPTION_MAP, &create.snapshot_labels},
        {"isolated", CROFT_OPTION_BOOLEAN, &create.isolated},
        {"noEnv", CROFT_OPTION_BOOLEAN, &create.no_env},
        {"access", CROFT_OPTION_STRING, &access},
        {"secrets", CROFT_OPTION_LIST, &create.secrets},
        {"networks", CROFT_OPTION_LIST, &create.networks},
        {"egress", CROFT_OPTION_WORDS, &given_egress},
        {"env", CROFT_OPTION_MAP, &create.variables},
        {"labels", CROFT_OPTION_MAP, &create.labels},
        {"idleStopMinutes", CROFT_OPTION_MINUTES, &create.idle_stop, 0, CROFT_TTL_MAX},
        {"ttlSeconds", CROFT_OPTION_SECONDS, &create.ttl, 0, CROFT_TTL_MAX},
        {"deleteAfterSeconds", CROFT_OPTION_SECONDS, &create.delete_after, 0,
         CROFT_DELETE_AFTER_MAX},
        {"leaseSeconds", CROFT_OPTION_SECONDS, &create.lease, 0, CROFT_TTL_MAX},
        {"wait", CROFT_OPTION_BOOLEAN, &create.wait},
        {"idempotencyKey", CROFT_OPTION_STRING, &call.key},
        {NULL},
    };

    if (!croft_options_parse(request->options, known, error) || !check_create(&create, error) ||
        !parse_access(access, &create.owner_access, error) ||
        (given_egress != NULL &&
         (create.egress = egress = croft_egress_from_option(given_egress, error)) == NULL))
        return NULL;
    return croft_replay_or_make(request, &call, make_sandbox, &create, error);
}

static GVariant *handle_create(CroftBusRequest *request, GError **error)
{
    g_autoptr(GVariant) sandbox = create_sandbox(request, error);

    return sandbox != NULL ? reply_path(croft_row_text(sandbox, "id")) : NULL;
}

static GVariant *handle_create_sandbox(CroftBusRequest *request, GError **error)
{
    g_autoptr(GVariant) sandbox = create_sandbox(request, error);

    return croft_reply_one(sandbox);
}

static GVariant *handle_get_sandbox(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_find(
        request->host, &request->owner, croft_bus_request_get_name(request), error);

    return sandbox != NULL ? reply_path(sandbox->id) : NULL;
}

static GVariant *describe_row(CroftHost *host, GVariant *row, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_from_row(host, row);

    return croft_sandbox_describe(sandbox, FALSE, error);
}

static GVariant *handle_list_sandboxes(CroftBusRequest *request, GError **error)
{
    CroftListing listing = {0};
    gboolean all_owners = FALSE;
    const CroftOption known[] = {
        CROFT_LISTING_OPTIONS(listing),
        {"state", CROFT_OPTION_WORDS, &listing.states},
        {"evictedAsRunning", CROFT_OPTION_BOOLEAN, &listing.evicted_runs},
        {"allOwners", CROFT_OPTION_BOOLEAN, &all_owners},
        {NULL},
    };

    if (!croft_options_parse(request->options, known, error))
        return NULL;
    if (all_owners && !request->owner.is_root) {
        croft_fail(error, CROFT_ERROR_FORBIDDEN, _("Only root may list every owner's sandboxes"));
        return NULL;
    }
    listing.owner = all_owners ? NULL : &request->owner;

    GPtrArray *rows = croft_listing_get_sandboxes(request->host, &listing, error);
    return croft_reply_one(
        croft_listing_describe(request->host, &listing, rows, describe_row, error));
}

/* Redaction cannot find every secret, so command lines take the right to run one. */
static gboolean may_see_commands(CroftBusRequest *request)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_find(request->host, &request->owner,
                                                         croft_bus_request_get_name(request), NULL);
    CroftAccessRequest attempt = {"Exec", sandbox, NULL, request->options};

    if (request->rights.key[0] != '\0' || request->rights.guest[0] != '\0')
        return croft_rights_check(request->host, &request->rights, &attempt, NULL);

    /* Looking is no reason to ask for a password. */
    CroftCaller caller = *request->caller;
    caller.interactive = FALSE;
    return croft_caller_authorize(request->host, &caller, CROFT_ACTION_MANAGE, NULL);
}

static GVariant *handle_get_history(CroftBusRequest *request, GError **error)
{
    gint64 limit = HISTORY_PAGE, before = G_MAXINT64;
    const CroftOption known[] = {
        {"limit", CROFT_OPTION_INTEGER, &limit, 1, HISTORY_PAGE_MAX},
        {"before", CROFT_OPTION_INTEGER, &before, 0, G_MAXINT64},
        {NULL},
    };

    if (!croft_options_parse(request->options, known, error))
        return NULL;
    return croft_reply_one(croft_history_get(request->host, &request->owner,
                                             croft_bus_request_get_name(request), limit, before,
                                             may_see_commands(request), error));
}

static GVariant *handle_list_images(CroftBusRequest *request, GError **error)
{
    g_autoptr(GVariant) images = croft_store_list_images(request->host->store, error);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (images == NULL)
        return NULL;
    for (gsize i = 0; i < g_variant_n_children(images); i++) {
        g_autoptr(GVariant) image = g_variant_get_child_value(images, i);

        g_variant_builder_add_parsed(
            &list, "{'name': <%s>, 'id': <%s>, 'createdAt': <%s>, 'size': <%x>, 'diskUsed': <%x>}",
            croft_row_text(image, "name"), croft_row_text(image, "id"),
            croft_row_text(image, "createdAt"), croft_row_number(image, "size"),
            croft_row_number(image, "diskUsed"));
    }
    return croft_reply_one(g_variant_builder_end(&list));
}

static GVariant *handle_status(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_admin_status(request->host, error));
}

static GVariant *handle_diagnose(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_admin_diagnose(request->host));
}

static GVariant *handle_collect(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_admin_collect(request->host, error));
}

static GVariant *handle_save_all(CroftBusRequest *request, GError **error)
{
    return croft_admin_save_all(request->host, error) ? croft_call_reply_nothing() : NULL;
}

static GVariant *handle_restore_all(CroftBusRequest *request, GError **error)
{
    return croft_admin_restore_all(request->host, error) ? croft_call_reply_nothing() : NULL;
}

static GVariant *handle_drain(CroftBusRequest *request, GError **error)
{
    GTimeSpan grace = 0;
    const CroftOption known[] = {
        {"graceSeconds", CROFT_OPTION_SECONDS, &grace, 0, DRAIN_GRACE_MAX},
        {NULL},
    };

    if (!croft_options_parse(request->options, known, error) ||
        !croft_admin_drain(request->host, grace, error))
        return NULL;
    return croft_call_reply_nothing();
}

static GVariant *handle_undrain(CroftBusRequest *request, GError **error)
{
    return croft_admin_undrain(request->host, error) ? croft_call_reply_nothing() : NULL;
}

const CroftMethod croft_manager_methods[] = {
    {"Create", CROFT_ACTION_MANAGE, handle_create, TRUE},
    {"CreateSandbox", CROFT_ACTION_MANAGE, handle_create_sandbox, TRUE},
    {"GetSandbox", CROFT_ACTION_VIEW, handle_get_sandbox},
    {"ListSandboxes", CROFT_ACTION_VIEW, handle_list_sandboxes, TRUE},
    {"GetHistory", CROFT_ACTION_VIEW, handle_get_history, TRUE},
    {"ListImages", CROFT_ACTION_VIEW, handle_list_images},
    {"Status", CROFT_ACTION_ADMINISTER, handle_status},
    {"Diagnose", CROFT_ACTION_ADMINISTER, handle_diagnose},
    {"Collect", CROFT_ACTION_ADMINISTER, handle_collect},
    {"SaveAll", CROFT_ACTION_ADMINISTER, handle_save_all},
    {"RestoreAll", CROFT_ACTION_ADMINISTER, handle_restore_all},
    {"Drain", CROFT_ACTION_ADMINISTER, handle_drain, TRUE},
    {"Undrain", CROFT_ACTION_ADMINISTER, handle_undrain},
    {NULL},
};
