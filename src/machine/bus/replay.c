/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/replay.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "common/vardict.h"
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

GVariant *croft_replay_or_make(CroftBusRequest *request, const CroftKeyedCall *call,
                               CroftMakeFunc make, gpointer data, GError **error)
{
    g_autoptr(GVariant) result = NULL;

    if (call->key == NULL)
        return sink(make(request, data, NULL, error));

    g_autoptr(CroftIdempotency) idempotency =
        croft_idempotency_begin(request->host, &request->owner, call->key,
                                call->kind == CROFT_MAKE_SANDBOX ? NULL : call->subject,
                                describe_request(request, call), error);
    if (idempotency == NULL || !recall(idempotency, call->kind, &result, error))
        return NULL;
    if (result != NULL)
        return sink(mark(result));
    if ((result = sink(make(request, data, idempotency, error))) != NULL)
        keep(idempotency, result);
    return g_steal_pointer(&result);
}
