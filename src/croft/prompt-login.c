/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/prompt-login.h"

#include "client/input.h"
#include "common/members.h"
#include "common/names.h"
#include "croft/output.h"

#define LOGIN_BYTES_MAX (16 << 10)

static char *stored_name(const CroftProvider *provider, const char *variable)
{
    g_autofree char *upper = g_strdelimit(g_ascii_strup(provider->name, -1), "-", '_');

    return g_strconcat(CROFT_LOGIN_PREFIX, upper, "__", variable, NULL);
}

static GVariant *get_variables(CroftMembers *read, GError **error)
{
    GVariant *answer =
        croft_members_hold(read, croft_http_call(&(CroftTarget){"GET", "env"}, NULL, error));

    return croft_members_object(read, answer, "env");
}

gboolean croft_login_save(const CroftCli *cli, const CroftProvider *provider, const char *variable,
                          GError **error)
{
    const char *name = variable != NULL ? variable : provider->login[0];
    g_autofree char *names = g_strjoinv(", ", provider->login);
    g_auto(CroftMembers) read = {0};

    if (name == NULL || !g_strv_contains((const char *const *)provider->login, name))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The provider %s takes its login from: %s"), provider->name,
                          *names != '\0' ? names : _("no variable"));

    g_autofree char *question = g_strconcat(name, ": ", NULL),
                    *stored = stored_name(provider, name);
    g_autofree char *key = croft_input_read_secret(question, LOGIN_BYTES_MAX, error);
    g_autoptr(GVariant) answer =
        key != NULL
            ? croft_http_call(&(CroftTarget){"PATCH", "env"},
                              g_variant_new_parsed("{'env': <{%s: %s}>}", stored, key), error)
            : NULL;
    if (answer == NULL)
        return FALSE;
    croft_output_done(cli, "login", "variable", stored, _("Saved, for this agent alone, as"));
    if (!cli->json && croft_members_text(&read, get_variables(&read, NULL), name) != NULL)
        croft_output_line(_("Your variable %s still goes to every new sandbox, and is used in its "
                            "place: croft env rm %s"),
                          name, name);
    return TRUE;
}

static gboolean is_granted(CroftMembers *read, GVariant *sandbox, const char *secret)
{
    GVariant *list = croft_members_strings(read, sandbox, "secrets");
    g_autofree const char **names = list != NULL ? g_variant_get_strv(list, NULL) : NULL;

    return secret != NULL && names != NULL && g_strv_contains(names, secret);
}

static gboolean add_keys(const CroftProvider *provider, CroftMembers *read, GVariant *owners,
                         gboolean from_logins, GVariantDict *variables)
{
    gboolean found = FALSE;

    for (char **name = provider->login; *name != NULL; name++) {
        g_autofree char *stored = from_logins ? stored_name(provider, *name) : g_strdup(*name);
        g_autofree char *passed = g_strconcat("CROFT_PROMPT_KEY_", *name, NULL);
        const char *key = croft_members_text(read, owners, stored);

        if (key != NULL)
            g_variant_dict_insert(variables, passed, "s", key);
        found |= key != NULL;
    }
    return found;
}

gboolean croft_login_add(const CroftLoginUse *use, GVariantDict *variables, GError **error)
{
    g_auto(CroftMembers) read = {0};
    g_autoptr(GError) cause = NULL;
    GVariant *sandbox = croft_members_hold(
        &read, croft_http_call(&(CroftTarget){"GET", "sandboxes", use->sandbox}, NULL, error));

    if (sandbox == NULL)
        return FALSE;

    gboolean inherits_nothing =
        croft_output_flag(sandbox, "isolated") || croft_output_flag(sandbox, "noEnv");
    if ((inherits_nothing && !use->is_forced) ||
        (use->provider->url != NULL && is_granted(&read, sandbox, use->secret)))
        return TRUE;

    GVariant *owners = get_variables(&read, &cause);
    /* A caller that may not read the owner's keys runs the agent without them. */
    if (cause != NULL && !g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_FORBIDDEN)) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return FALSE;
    }
    /* A key may also be an ordinary variable, which other sandboxes have inherited. */
    if (!add_keys(use->provider, &read, owners, TRUE, variables) && use->is_forced)
        add_keys(use->provider, &read, owners, FALSE, variables);
    return TRUE;
}
