/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

gboolean croft_verb_resume(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(croft_flags_size), 1, 1, error) ||
        !croft_flags_add_size(&body, error))
        return FALSE;

    CroftTarget target = {"POST", "sandboxes", croft_cli_operand(cli, 0), "resume"};
    g_autoptr(GVariant) sandbox =
        croft_cli_call(cli, _("Resuming"), &target, g_variant_dict_end(&body), error);
    if (sandbox == NULL)
        return FALSE;

    const char *reason = croft_output_text(sandbox, "resumeReason");
    croft_output_sandbox(cli, "ready", sandbox);
    if (!cli->json && *reason != '\0')
        croft_output_line(_("It booted from its disk, without its memory: %s"), reason);
    return TRUE;
}
