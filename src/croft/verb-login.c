/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* login, logout, profile and whoami. */
#include "client/active-endpoint.h"
#include "client/input.h"
#include "client/profiles.h"
#include "common/json.h"
#include "common/key.h"
#include "croft/output.h"
#include "croft/verbs.h"

#define ANSWER_SECONDS 30

static char *ca_path;
static gboolean insecure;

static const GOptionEntry login_flags[] = {
    {"ca", 0, 0, G_OPTION_ARG_FILENAME, &ca_path, N_("Trust only this CA for the host"), "FILE"},
    {"insecure-http", 0, 0, G_OPTION_ARG_NONE, &insecure,
     N_("Send the key over plain http, even off loopback")},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("NAME"), "name"},
    {N_("DEFAULT"), "default"},
    {N_("URL"), "url"},
    {NULL},
};

/* The response of whoami, with the URL and the profile added. */
static GVariant *describe_caller(GError **error)
{
    g_autoptr(GVariant) caller = croft_http_call(
        &(CroftTarget){"GET", "whoami", .timeout_seconds = ANSWER_SECONDS}, NULL, error);

    if (caller == NULL)
        return NULL;

    const CroftEndpoint *endpoint = croft_active_endpoint_get(NULL);
    const char *extras[][2] = {{"url", endpoint->url}, {"profile", endpoint->profile}};
    for (gsize i = 0; i < G_N_ELEMENTS(extras); i++) {
        if (extras[i][1] == NULL)
            continue;

        g_autoptr(GVariant) shorter = g_steal_pointer(&caller);
        caller = g_variant_ref_sink(
            croft_json_object_prepend(shorter, extras[i][0], g_variant_new_string(extras[i][1])));
    }
    return g_steal_pointer(&caller);
}

static char *name_after_host(const CroftEndpoint *endpoint)
{
    g_autofree char *name = g_strdelimit(g_strdup(endpoint->authority), ":[]", '-');

    return g_strconcat(*name == '-' || g_str_equal(name, CROFT_PROFILE_LOCAL) ? "host" : "", name,
                       NULL);
}

/* A second login to a host replaces the key, and keeps the name and the CA. */
static gboolean choose_name(const CroftCli *cli, CroftEndpoint *endpoint, GError **error)
{
    g_autoptr(CroftProfiles) profiles = croft_profiles_load(error);

    if (profiles == NULL)
        return FALSE;

    g_autofree char *known = croft_profiles_find(profiles, endpoint->url);
    g_autoptr(CroftEndpoint) old = known != NULL ? croft_profiles_get(profiles, known, NULL) : NULL;
    if (old != NULL)
        endpoint->ca = g_steal_pointer(&old->ca);
    endpoint->profile = g_strdup(cli->profile != NULL ? cli->profile : known);
    if (endpoint->profile == NULL)
        endpoint->profile = name_after_host(endpoint);
    if (g_str_equal(endpoint->profile, CROFT_PROFILE_LOCAL))
        return croft_cli_fail_usage(cli, error, _("The profile local is this machine's socket"));
    return croft_profiles_check_name(endpoint->profile, error);
}

static gboolean prepare(const CroftCli *cli, CroftEndpoint *endpoint, GError **error)
{
    const char *ca = ca_path != NULL || !endpoint->is_tls ? ca_path : g_getenv("CROFT_CA_FILE");

    if (ca_path != NULL && !endpoint->is_tls)
        return croft_cli_fail_usage(cli, error, _("--ca goes with https"));
    endpoint->allows_cleartext = insecure || g_strcmp0(g_getenv("CROFT_INSECURE_HTTP"), "1") == 0;
    if (!croft_endpoint_check_cleartext(endpoint, error) || !choose_name(cli, endpoint, error) ||
        (ca != NULL && *ca != '\0' && !croft_endpoint_read_ca(endpoint, ca, error)))
        return FALSE;

    g_autofree char *prompt = g_strdup_printf(_("Key for %s: "), endpoint->url);
    g_autofree char *key = croft_input_read_secret(prompt, CROFT_KEY_BYTES_MAX, error);
    return key != NULL && croft_endpoint_set_key(endpoint, key, error);
}

static gboolean save(const CroftEndpoint *endpoint, GError **error)
{
    g_autoptr(CroftProfiles) profiles = croft_profiles_edit(error);

    if (profiles == NULL)
        return FALSE;
    croft_profiles_put(profiles, endpoint);
    return croft_profiles_set_default(profiles, endpoint->profile, error) &&
           croft_profiles_save(profiles, error);
}

static void warn_if_overridden(void)
{
    static const char *const names[] = {"CROFT_PROFILE", "CROFT_API_URL"};

    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        if (g_strcmp0(g_getenv(names[i]), "") > 0)
            croft_output_line(_("%s is set, and comes before the default profile."), names[i]);
    }
}

gboolean croft_verb_login(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(login_flags), 1, G_MAXUINT, error))
        return FALSE;

    g_autofree char *given = croft_key_normalize(croft_cli_operand(cli, 0));
    if (cli->operands->len > 1 || g_str_has_prefix(given, CROFT_KEY_PREFIX))
        return croft_cli_fail_usage(
            cli, error, _("Give the key at the prompt or on stdin: others can see arguments"));

    g_autoptr(CroftEndpoint) fresh = croft_endpoint_new(croft_cli_operand(cli, 0), error);
    if (fresh == NULL || !prepare(cli, fresh, error))
        return FALSE;

    const CroftEndpoint *endpoint = fresh;
    croft_active_endpoint_set(g_steal_pointer(&fresh));

    g_autoptr(GVariant) caller = describe_caller(error);
    if (caller == NULL || !save(endpoint, error))
        return FALSE;
    if (cli->json) {
        croft_output_json("login", caller);
        return TRUE;
    }
    croft_output_line(_("Logged in to %s as %s. The profile %s is now the default."), endpoint->url,
                      croft_output_text(caller, "owner"), endpoint->profile);
    warn_if_overridden();
    return TRUE;
}

gboolean croft_verb_logout(CroftCli *cli, GError **error)
{
    g_autoptr(CroftProfiles) profiles = NULL;

    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 0, 1, error) ||
        (profiles = croft_profiles_edit(error)) == NULL)
        return FALSE;

    const char *given = cli->operands->len > 0 ? croft_cli_operand(cli, 0) : cli->profile;
    if (given == NULL && g_strcmp0(g_getenv("CROFT_PROFILE"), "") > 0)
        given = g_getenv("CROFT_PROFILE");

    g_autoptr(CroftEndpoint) host =
        given != NULL && strstr(given, "://") != NULL ? croft_endpoint_new(given, NULL) : NULL;
    g_autofree char *name = host != NULL ? croft_profiles_find(profiles, host->url) : NULL;
    if (name == NULL)
        name = g_strdup(given != NULL ? given : croft_profiles_default(profiles));
    if (g_str_equal(name, CROFT_PROFILE_LOCAL))
        return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                          _("The local socket has no login: name one of croft profile list"));
    if (!croft_profiles_remove(profiles, name, error) || !croft_profiles_save(profiles, error))
        return FALSE;
    if (cli->json)
        croft_output_json("logout", g_variant_new_parsed("{'profile': <%s>}", name));
    else
        croft_output_line(_("Forgot the profile %s. Its key works until it is revoked."), name);
    return TRUE;
}

gboolean croft_verb_profile_list(CroftCli *cli, GError **error)
{
    g_auto(GVariantBuilder) rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("av"));
    g_autoptr(CroftProfiles) profiles = NULL;

    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 0, 0, error) ||
        (profiles = croft_profiles_load(error)) == NULL)
        return FALSE;

    g_auto(GStrv) names = croft_profiles_names(profiles);
    for (char **name = names; *name != NULL; name++) {
        g_autoptr(CroftEndpoint) endpoint = croft_profiles_get(profiles, *name, NULL);

        g_variant_builder_add_parsed(&rows, "<{'name': <%s>, 'default': <%b>, 'url': <%s>}>", *name,
                                     g_str_equal(*name, croft_profiles_default(profiles)),
                                     endpoint != NULL && endpoint->url != NULL ? endpoint->url
                                                                               : "");
    }

    g_autoptr(GVariant) answer =
        g_variant_ref_sink(g_variant_new_parsed("{'profiles': %v}", g_variant_builder_end(&rows)));
    croft_output_list(cli, "profiles", answer, columns);
    return TRUE;
}

gboolean croft_verb_profile_use(CroftCli *cli, GError **error)
{
    g_autoptr(CroftProfiles) profiles = NULL;

    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 1, 1, error) ||
        (profiles = croft_profiles_edit(error)) == NULL ||
        !croft_profiles_set_default(profiles, croft_cli_operand(cli, 0), error) ||
        !croft_profiles_save(profiles, error))
        return FALSE;

    const char *name = croft_profiles_default(profiles);
    if (cli->json) {
        croft_output_json("profile", g_variant_new_parsed("{'name': <%s>}", name));
        return TRUE;
    }
    croft_output_line(_("The profile %s is now the default."), name);
    warn_if_overridden();
    return TRUE;
}

gboolean croft_verb_whoami(CroftCli *cli, GError **error)
{
    g_autoptr(GVariant) caller = NULL;

    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 0, 0, error) ||
        (caller = describe_caller(error)) == NULL)
        return FALSE;
    croft_output_object(cli, "caller", caller);
    return TRUE;
}
