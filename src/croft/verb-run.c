/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/session.h"
#include "croft/command.h"
#include "croft/create.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

/* If we are killed, the sandbox is deleted once it has gone unused for this long. */
#define LEASE_SECONDS 10
/* Whoever sent a signal is waiting for us to end. */
#define DELETE_SECONDS_AFTER_SIGNAL 2

gboolean croft_verb_run(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) create = G_VARIANT_DICT_INIT(NULL);
    g_auto(GVariantDict) command = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(
            cli,
            CROFT_FLAGS(croft_flags_size, croft_flags_create, croft_flags_env, croft_command_flags),
            0, 0, error) ||
        !croft_flags_add_create(cli, &create, error) || !croft_command_add(cli, &command, error))
        return FALSE;
    g_variant_dict_insert(&create, "isolated", "b", TRUE);
    g_variant_dict_insert(&create, "leaseSeconds", "i", LEASE_SECONDS);

    g_autoptr(GVariant) sandbox = croft_create_sandbox(cli, &create, error);
    if (sandbox == NULL)
        return FALSE;

    const char *id = croft_output_text(sandbox, "id");
    gboolean ran = croft_command_run(cli, id, &command, error);

    /* A failure is ignored: the sandbox is deleted when its lease expires. */
    CroftTarget deletion = {"DELETE", "sandboxes", id,
                            .timeout_seconds =
                                croft_session_was_signalled() ? DELETE_SECONDS_AFTER_SIGNAL : 0};
    g_autoptr(GVariant) deleted = croft_http_call(&deletion, NULL, NULL);
    return ran;
}
