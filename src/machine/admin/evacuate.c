/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/admin/evacuate.h"

#include "machine/base/operation.h"
#include "machine/base/parallel.h"
#include "machine/records/sandboxes.h"
#include "machine/sandbox/move.h"
#include "machine/sandbox/volume-move.h"

#define MOVES_AT_ONCE 4

typedef struct {
    GPtrArray *sandboxes;
    GVariant **outcomes;
} Evacuation;

static gboolean move_one(guint index, gpointer data, GError **unused)
{
    const CroftSandbox *sandbox = ((Evacuation *)data)->sandboxes->pdata[index];
    CroftHost *host = sandbox->host;
    /* Its own, so that interrupting one sandbox's leaves the others alone. */
    g_autoptr(CroftOperation) operation = croft_operation_new(NULL);
    CroftOperation *call = croft_operation_get();
    GVariantBuilder outcome = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_autoptr(GError) error = NULL;

    if (!croft_host_is_closed(host, CROFT_CLOSED_BY_DRAIN) ||
        g_cancellable_is_cancelled(host->exiting))
        return TRUE;
    croft_operation_set(operation);
    g_autoptr(GVariant) moved =
        croft_sandbox_move(host, sandbox->id, &(CroftMoveRequest){.restores = TRUE}, &error);
    croft_operation_set(call);

    /* It was deleted, or a use took it elsewhere. */
    g_autoptr(CroftSandbox) still = croft_sandbox_read(host, sandbox->id, NULL);
    if (moved == NULL && still == NULL)
        return TRUE;
    croft_vardict_add_text(&outcome, "id", sandbox->id);
    croft_vardict_add_text(&outcome, "name", sandbox->name);
    croft_vardict_add_text(&outcome, "owner", sandbox->owner_name);
    if (moved != NULL)
        croft_vardict_add_text(&outcome, "host", croft_vardict_text(moved, "host"));
    else
        croft_vardict_add_text(&outcome, "error", error->message);
    ((Evacuation *)data)->outcomes[index] = g_variant_builder_end(&outcome);
    return TRUE;
}

static int compare_urgency(gconstpointer a, gconstpointer b)
{
    const CroftSandbox *one = *(CroftSandbox *const *)a, *other = *(CroftSandbox *const *)b;

    return (one->machine == NULL) - (other->machine == NULL);
}

GVariant *croft_evacuate(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) sandboxes = croft_sandbox_list(host, NULL, error);
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (sandboxes == NULL)
        return NULL;
    /* Those that run get the other hosts' room first. */
    g_ptr_array_sort(sandboxes, compare_urgency);

    g_autofree GVariant **outcomes = g_new0(GVariant *, sandboxes->len + 1);
    if (!croft_parallel(sandboxes->len, MOVES_AT_ONCE, move_one, &(Evacuation){sandboxes, outcomes},
                        error))
        return NULL;
    for (guint i = 0; i < sandboxes->len; i++) {
        if (outcomes[i] != NULL)
            g_variant_builder_add_value(&list, outcomes[i]);
    }
    return croft_volumes_evacuate(host, &list, error)
               ? g_variant_ref_sink(g_variant_builder_end(&list))
               : NULL;
}
