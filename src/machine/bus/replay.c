/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/replay.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "common/vardict.h"
#include "machine/account/owner.h"
#include "machine/cluster/pins.h"
#include "machine/records/sandbox-spec.h"
#include "machine/sandbox/describe.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/snapshot.h"

static GVariant *sink(GVariant *value)
{
    return value != NULL ? g_variant_ref_sink(value) : NULL;
}

static GVariant *describe_request(const CroftBusRequest *request, const CroftKeyedCall *call)
{
    static const char *const methods[] = {"Create", "Fork", "Snapshot"};
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(request->options);

    g_variant_dict_remove(&options, "idempotencyKey");
    g_variant_dict_remove(&options, "wait");
    return g_variant_new("(ss@a{sv})", methods[call->kind],
                         call->kind == CROFT_MAKE_SANDBOX ? call->subject : "",
                         g_variant_dict_end(&options));
}

/* Waits for each to finish starting. */
static GVariant *describe_batch(CroftHost *host, const char *batch, GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_auto(GStrv) ids = croft_batch_list(host, batch, error);

    for (char **id = ids; id != NULL && *id != NULL; id++) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(host, *id, &failure);
        GVariant *description =
            sandbox != NULL ? croft_sandbox_describe(sandbox, TRUE, &failure) : NULL;

        if (description != NULL) {
            g_variant_builder_add_value(&list, description);
        } else if (!g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
    }
    return ids != NULL ? sink(g_variant_builder_end(&list)) : NULL;
}

/* For a call that was cut off before it could keep its result. NOT_FOUND if nothing is left. */
static GVariant *rebuild(const CroftIdempotency *idempotency, CroftReplayKind kind, GError **error)
{
    const char *made = idempotency->earlier->made;

    if (kind == CROFT_MAKE_SNAPSHOT) {
        g_autoptr(CroftSnapshot) snapshot = croft_snapshot_read(idempotency->host, made, error);

        return snapshot != NULL ? sink(croft_snapshot_describe(snapshot, error)) : NULL;
    }

    g_autoptr(GVariant) batch = describe_batch(idempotency->host, made, error);
    if (batch == NULL)
        return NULL;
    if (g_variant_n_children(batch) > 0)
        return kind == CROFT_MAKE_COPIES ? g_steal_pointer(&batch)
                                         : g_variant_get_child_value(batch, 0);
    croft_fail(error, CROFT_ERROR_NOT_FOUND, "There is no such record");
    return NULL;
}

static void keep(CroftIdempotency *idempotency, GVariant *result)
{
    g_autoptr(GError) error = NULL;

    /* That of a create which did not wait is not final. */
    if (g_variant_is_of_type(result, G_VARIANT_TYPE_VARDICT) &&
        g_strcmp0(croft_vardict_text(result, "state"), "starting") == 0)
        return;
    if (!croft_idempotency_reread(idempotency, &error) ||
        (idempotency->earlier != NULL &&
         !croft_result_store(idempotency->host, idempotency->earlier->id, result, NULL, &error)))
        g_message("A result was not kept, so a retry will describe it anew: %s", error->message);
}

/* Sets *@result to NULL if there was no earlier call, or it has turned out to fail. */
static gboolean recall(CroftIdempotency *idempotency, CroftReplayKind kind, GVariant **result,
                       GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (idempotency->earlier == NULL)
        return TRUE;
    if (idempotency->earlier->done)
        return (*result = croft_result_load(idempotency->host, idempotency->earlier->id, error)) !=
               NULL;
    if ((*result = rebuild(idempotency, kind, &failure)) != NULL) {
        keep(idempotency, *result);
        return TRUE;
    }
    if (!g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    return croft_idempotency_reread(idempotency, error) &&
           (idempotency->earlier == NULL ||
            croft_fail(error, CROFT_ERROR_NOT_FOUND,
                       _("What this idempotency key made has been deleted: to make another, use a "
                         "new key")));
}

static GVariant *mark_one(GVariant *description)
{
    return croft_json_object_prepend(description, "replayed", g_variant_new_boolean(TRUE));
}

static GVariant *mark(GVariant *result)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (g_variant_is_of_type(result, G_VARIANT_TYPE_VARDICT))
        return mark_one(result);
    for (gsize i = 0; i < g_variant_n_children(result); i++) {
        g_autoptr(GVariant) description = g_variant_get_child_value(result, i);

        g_variant_builder_add_value(&list, mark_one(description));
    }
    return g_variant_builder_end(&list);
}

static gboolean release_if_unused(CroftIdempotency *idempotency, GError **error)
{
    g_autofree char *pin = croft_idempotency_name_pin(idempotency, error);

    return pin != NULL && croft_idempotency_reread(idempotency, error) &&
           (idempotency->earlier != NULL || croft_pin_release(idempotency->host, pin, error));
}

/* Gives the first answer in "result", or else lets go of the key. */
GVariant *croft_replay_handle_ask(CroftRemoteCall *call, GError **error)
{
    const char *name = "", *key = "", *restriction = "";
    CroftReplayKind kind = (CroftReplayKind)croft_vardict_number(call->arguments, "kind");
    g_autoptr(GVariant) request = g_variant_lookup_value(call->arguments, "request", NULL);
    g_autoptr(GVariant) result = NULL;
    CroftOwner owner;

    g_variant_lookup(call->arguments, "owner", "&s", &name);
    g_variant_lookup(call->arguments, "key", "&s", &key);
    g_variant_lookup(call->arguments, "restriction", "&s", &restriction);
    if (!croft_owner_for_name(call->host, name, &owner, error))
        return NULL;
    g_variant_lookup(call->arguments, "isRoot", "b", &owner.is_root);
    g_strlcpy(owner.sandbox, restriction, sizeof owner.sandbox);

    g_autoptr(CroftIdempotency) idempotency = croft_idempotency_open(
        call->host, &owner, key, croft_vardict_text(call->arguments, "sandbox"), request, error);
    if (idempotency == NULL || !recall(idempotency, kind, &result, error))
        return NULL;
    if (result != NULL)
        return g_variant_new_parsed("{'result': %v}", result);
    return release_if_unused(idempotency, error) ? g_variant_new("a{sv}", NULL) : NULL;
}

static const char *get_source(const CroftKeyedCall *call)
{
    return call->kind == CROFT_MAKE_SANDBOX ? NULL : call->subject;
}

/* Sets *@result to NULL if @holder has made nothing, and so has let go. */
static gboolean recall_from(const char *holder, const CroftBusRequest *request,
                            const CroftKeyedCall *call, GVariant **result, GError **error)
{
    g_autoptr(CroftClusterHost) member = croft_cluster_find_host(request->host, holder, NULL);

    if (member == NULL)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                          _("Host \"%s\" had the answer to this idempotency key, and has left the "
                            "cluster: to make another, use a new key"),
                          holder);

    g_autofree CroftOwnerRecord *owner =
        croft_records_get_owner(request->host, request->owner.id, error);
    if (owner == NULL)
        return FALSE;

    GVariantBuilder arguments = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    croft_vardict_add_text(&arguments, "owner", owner->name);
    croft_vardict_add_flag(&arguments, "isRoot", request->owner.is_root);
    croft_vardict_add_text(&arguments, "restriction", request->owner.sandbox);
    croft_vardict_add_text(&arguments, "key", call->key);
    croft_vardict_add_number(&arguments, "kind", call->kind);
    croft_vardict_add_text(&arguments, "sandbox", get_source(call));
    g_variant_builder_add(&arguments, "{sv}", "request", describe_request(request, call));

    CroftRemoteRequest question = {CROFT_REPLAY_ASK, g_variant_builder_end(&arguments),
                                   CROFT_REMOTE_NO_TIMEOUT};
    g_autoptr(GVariant) answer = croft_remote_call(request->host, holder, &question, error);
    *result = answer != NULL ? g_variant_lookup_value(answer, "result", NULL) : NULL;
    return answer != NULL;
}

/* Sets either *@result to the first answer, or *@idempotency for a call that is the first. */
static gboolean recall_anywhere(const CroftBusRequest *request, const CroftKeyedCall *call,
                                CroftIdempotency **idempotency, GVariant **result, GError **error)
{
    CroftHost *host = request->host;

    while (*result == NULL) {
        g_autoptr(CroftIdempotency) own =
            croft_idempotency_open(host, &request->owner, call->key, get_source(call),
                                   describe_request(request, call), error);
        g_autofree char *pin = NULL, *holder = NULL;

        if (own == NULL || !recall(own, call->kind, result, error))
            return FALSE;
        if (*result != NULL)
            break;
        if (croft_cluster_is_member(host) &&
            ((pin = croft_idempotency_name_pin(own, error)) == NULL ||
             (holder = croft_pin_take(host, pin, error)) == NULL))
            return FALSE;
        if (holder == NULL || g_str_equal(holder, croft_cluster_get_name(host))) {
            *idempotency = g_steal_pointer(&own);
            break;
        }
        /* The holder may be asking this host. */
        g_clear_pointer(&own, croft_idempotency_free);
        if (!recall_from(holder, request, call, result, error))
            return FALSE;
    }
    return TRUE;
}

GVariant *croft_replay_or_make(CroftBusRequest *request, const CroftKeyedCall *call,
                               CroftMakeFunc make, gpointer data, GError **error)
{
    g_autoptr(CroftIdempotency) idempotency = NULL;
    g_autoptr(GVariant) result = NULL;
    g_autoptr(GError) unreleased = NULL;

    if (call->key == NULL)
        return sink(make(request, data, NULL, error));
    if (!recall_anywhere(request, call, &idempotency, &result, error))
        return NULL;
    if (result != NULL)
        return sink(mark(result));
    if (croft_idempotency_check_found(idempotency, error) &&
        (result = sink(make(request, data, idempotency, error))) != NULL)
        keep(idempotency, result);
    else if (croft_cluster_is_member(request->host) && !release_if_unused(idempotency, &unreleased))
        g_debug("An idempotency key is let go at its next use: %s", unreleased->message);
    return g_steal_pointer(&result);
}
