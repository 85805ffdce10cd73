/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

static gboolean allow_cold_boot;

static const GOptionEntry flags[] = {
    {"allow-cold-boot", 0, 0, G_OPTION_ARG_NONE, &allow_cold_boot,
     N_("Boot it from its disk if its memory cannot run there")},
    {NULL},
};

gboolean croft_verb_move(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 1, 2, error) ||
        !croft_flags_add_text(&body, "host", croft_cli_operand(cli, 1), error))
        return FALSE;
    croft_flags_add_switch(&body, "allowColdBoot", allow_cold_boot);

    CroftTarget target = {"POST", "sandboxes", croft_cli_operand(cli, 0), "move"};
    g_autoptr(GVariant) sandbox =
        croft_cli_call(cli, _("Moving"), &target, g_variant_dict_end(&body), error);
    if (sandbox == NULL)
        return FALSE;
    if (cli->json) {
        croft_output_json("sandbox", sandbox);
        return TRUE;
    }

    const char *state = croft_output_text(sandbox, "state");
    const char *reason = croft_output_text(sandbox, "resumeReason");
    croft_output_line(_("%s (%s) is %s on %s"), croft_output_text(sandbox, "name"),
                      croft_output_text(sandbox, "id"), state, croft_output_text(sandbox, "host"));
    if (*reason != '\0' && g_str_equal(state, "running"))
        croft_output_line(_("It booted from its disk, without its memory: %s"), reason);
    return TRUE;
}

gboolean croft_verb_hosts(CroftCli *cli, GError **error)
{
    static const CroftColumn columns[] = {{N_("NAME"), "name"}, {N_("STATE"), "state"}, {NULL}};

    return croft_cli_parse(cli, CROFT_FLAGS(NULL), 0, 0, error) &&
           croft_cli_list(cli, &(CroftTarget){"GET", "hosts"}, "hosts", columns, error);
}
