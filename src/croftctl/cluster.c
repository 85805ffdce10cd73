/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The verbs "cluster" and "host". */
#include <errno.h>
#include <glib/gi18n.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/confirm.h"
#include "common/file.h"
#include "common/json.h"
#include "common/text.h"
#include "common/vardict.h"
#include "croftctl/call.h"
#include "croftctl/output.h"
#include "croftctl/verbs.h"

#define TOKEN_BYTES_MAX 4096
/* Three such files and the cluster's own keys go to a host that joins, in one message. */
#define PEM_BYTES_MAX (16 * 1024)

static char *name, *address, *expires, *etcd_ca, *etcd_cert, *etcd_key;
static char **etcd_urls;
static gboolean force, yes;

const GOptionEntry croftctl_cluster_init_flags[] = {
    {"name", 0, 0, G_OPTION_ARG_STRING, &name, N_("This host's name in the cluster"), "NAME"},
    {"address", 0, 0, G_OPTION_ARG_STRING, &address, N_("Where the other hosts reach it"), "IP"},
    {"etcd", 0, 0, G_OPTION_ARG_STRING_ARRAY, &etcd_urls, N_("Use this existing etcd"), "URL"},
    {"etcd-ca", 0, 0, G_OPTION_ARG_FILENAME, &etcd_ca, N_("The authority of that etcd"), "FILE"},
    {"etcd-cert", 0, 0, G_OPTION_ARG_FILENAME, &etcd_cert, N_("A client's certificate for it"),
     "FILE"},
    {"etcd-key", 0, 0, G_OPTION_ARG_FILENAME, &etcd_key, N_("The key of that certificate"), "FILE"},
    {NULL},
};

const GOptionEntry croftctl_cluster_token_flags[] = {
    {"expires", 0, 0, G_OPTION_ARG_STRING, &expires, N_("How long it is good, if not an hour"),
     "TIME"},
    {NULL},
};

const GOptionEntry croftctl_cluster_join_flags[] = {
    {"name", 0, 0, G_OPTION_ARG_STRING, &name, N_("This host's name in the cluster"), "NAME"},
    {"address", 0, 0, G_OPTION_ARG_STRING, &address, N_("Where the other hosts reach it"), "IP"},
    {NULL},
};

const GOptionEntry croftctl_cluster_leave_flags[] = {
    {"force", 0, 0, G_OPTION_ARG_NONE, &force, N_("Even if the others cannot be told")},
    {NULL},
};

const GOptionEntry croftctl_host_forget_flags[] = {
    {"force", 0, 0, G_OPTION_ARG_NONE, &force,
     N_("Even if this is the last of etcd's three members")},
    {"yes", 'y', 0, G_OPTION_ARG_NONE, &yes, N_("Do not ask")},
    {NULL},
};

static char *decode(GString *bytes, const char *source, gsize bytes_max, GError **error)
{
    g_autoptr(GString) held = bytes;
    guint line;

    if (bytes == NULL && errno == EFBIG)
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s has more than %d KiB"), source,
                   (int)(bytes_max / 1024));
    else if (bytes == NULL)
        croft_fail_errno(error, _("Cannot read %s"), source);
    if (bytes == NULL)
        return NULL;

    char *text = croft_text_decode(bytes->str, bytes->len, &line, error);
    if (text == NULL)
        g_prefix_error(error, "%s: ", source);
    return text;
}

/* Adds the files that are not NULL, as one text. */
static gboolean add_pem(GVariantBuilder *options, const char *option, const char *first,
                        const char *second, GError **error)
{
    const char *paths[] = {first, second};
    g_autoptr(GString) all = g_string_new(NULL);

    for (gsize i = 0; i < G_N_ELEMENTS(paths); i++) {
        if (paths[i] == NULL)
            continue;

        g_autofree char *text =
            decode(croft_file_read(paths[i], 0, PEM_BYTES_MAX), paths[i], PEM_BYTES_MAX, error);
        if (text == NULL)
            return FALSE;
        g_string_append_printf(all, "%s\n", text);
    }
    g_string_replace(all, "\r\n", "\n", 0);
    croft_vardict_add_text(options, option, all->len > 0 ? all->str : NULL);
    return TRUE;
}

/* The service would take the hostname that it started with. */
static void add_identity(GVariantBuilder *options)
{
    g_autofree char *hostname = g_utf8_make_valid(g_get_host_name(), -1);
    g_autofree char *label = g_ascii_strdown(hostname, (gssize)strcspn(hostname, "."));

    croft_vardict_add_text(options, "name", name != NULL ? name : label);
    croft_vardict_add_text(options, "address", address);
}

/* Takes @result. */
static int report(const char *type, GVariant *result, const char *done)
{
    g_autoptr(GVariant) held = result;
    g_autofree const char **notes = NULL;

    if (result == NULL)
        return EXIT_FAILURE;
    if (croftctl_prints_json()) {
        croftctl_print_object(type, result);
        return EXIT_SUCCESS;
    }
    g_variant_lookup(result, "notes", "^a&s", &notes);
    for (const char **note = notes; note != NULL && *note != NULL; note++)
        g_print("%s\n", *note);
    g_print("%s: %s\n", croft_vardict_text(result, "name"), done);
    return EXIT_SUCCESS;
}

int croftctl_cluster_init(char **operands, GError **error)
{
    g_auto(GVariantBuilder) options = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    add_identity(&options);
    if (etcd_urls != NULL)
        g_variant_builder_add_parsed(&options, "{'etcdUrls', <%^as>}", etcd_urls);
    if (!add_pem(&options, "etcdAuthority", etcd_ca, NULL, error) ||
        !add_pem(&options, "etcdIdentity", etcd_cert, etcd_key, error))
        return EXIT_FAILURE;
    return report("cluster",
                  croftctl_call_machined_with("Manager", "InitCluster",
                                              g_variant_new("(a{sv})", &options), "a{sv}", error),
                  _("the cluster is made. \"croftctl cluster token\" lets another host join."));
}

int croftctl_cluster_token(char **operands, GError **error)
{
    g_auto(GVariantBuilder) options = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_text(&options, "expiresInSeconds", expires);

    g_autoptr(GVariant) token = croftctl_call_machined_with(
        "Manager", "CreateJoinToken", g_variant_new("(a{sv})", &options), "a{sv}", error);
    if (token == NULL)
        return EXIT_FAILURE;
    if (croftctl_prints_json())
        croftctl_print_object("token", token);
    else
        g_print(_("Run this on one other host, before %s:\n\n  sudo croftctl cluster join %s\n"),
                croft_vardict_text(token, "expiresAt"), croft_vardict_text(token, "token"));
    return EXIT_SUCCESS;
}

/* What "cluster token" prints into a pipe is JSON, and that serves too. */
static char *read_token(GError **error)
{
    gboolean is_typed = isatty(STDIN_FILENO);

    if (is_typed)
        g_printerr("%s ", _("Token:"));

    g_autofree char *text = decode(croft_fd_read(STDIN_FILENO, TOKEN_BYTES_MAX, is_typed),
                                   _("standard input"), TOKEN_BYTES_MAX, error);
    g_autoptr(GVariant) json =
        text != NULL ? croft_json_parse(text, strlen(text), TOKEN_BYTES_MAX, NULL) : NULL;
    if (json != NULL && g_variant_is_of_type(json, G_VARIANT_TYPE_VARDICT) &&
        croft_vardict_text(json, "token") != NULL)
        return g_strdup(croft_vardict_text(json, "token"));
    return g_steal_pointer(&text);
}

int croftctl_cluster_join(char **operands, GError **error)
{
    g_auto(GVariantBuilder) options = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    /* A token that was pasted with blanks in it comes as several operands. */
    g_autofree char *given =
        g_str_equal(operands[0], "-") ? read_token(error) : g_strjoinv(" ", operands);

    if (given == NULL)
        return EXIT_FAILURE;

    g_autofree char *token = g_utf8_make_valid(given, -1);
    add_identity(&options);
    return report("cluster",
                  croftctl_call_machined_with("Manager", "JoinCluster",
                                              g_variant_new("(sa{sv})", token, &options), "a{sv}",
                                              error),
                  _("this host has joined the cluster."));
}

int croftctl_cluster_leave(char **operands, GError **error)
{
    g_autoptr(GVariant) done = croftctl_call_machined_with(
        "Manager", "LeaveCluster", g_variant_new_parsed("({'force': <%b>},)", force), "", error);
    g_autoptr(GVariant) result = g_variant_ref_sink(g_variant_new_parsed("{'left': <true>}"));

    if (done == NULL)
        return EXIT_FAILURE;
    if (croftctl_prints_json())
        croftctl_print_object("cluster", result);
    else
        g_print(_("This host is alone again, and keeps its sandboxes.\n"));
    return EXIT_SUCCESS;
}

int croftctl_host_list(char **operands, GError **error)
{
    static const CroftctlColumn columns[] = {
        {N_("NAME"), "name"},       {N_("ADDRESS"), "address"},          {N_("STATE"), "state"},
        {N_("VERSION"), "version"}, {N_("ETCD"), "etcd", CROFTCTL_FLAG}, {NULL},
    };
    g_autoptr(GVariant) hosts = croftctl_call_machined("ListMembers", "aa{sv}", error);

    if (hosts == NULL)
        return EXIT_FAILURE;
    if (croftctl_prints_json())
        croftctl_print_list("hosts", hosts);
    else
        croftctl_print_table(columns, hosts);
    return EXIT_SUCCESS;
}

int croftctl_host_forget(char **operands, GError **error)
{
    g_autofree char *host = g_utf8_make_valid(operands[0], -1), *quoted = croft_quote(host);
    g_autofree char *question =
        g_strdup_printf(_("Forget the host %s, with the sandboxes that only it has?"), quoted);

    if (!yes && !croft_confirm(question, error))
        return EXIT_FAILURE;
    return report("host",
                  croftctl_call_machined_with(
                      "Manager", "ForgetHost",
                      g_variant_new_parsed("(%s, {'force': <%b>})", host, force), "a{sv}", error),
                  _("the host is forgotten."));
}
