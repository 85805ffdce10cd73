/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft mcp: the tools on the standard streams, for whichever host the other verbs would reach. */
#include "common/sizes.h"
#include "croft/flags.h"
#include "croft/verbs.h"
#include "mcp/catalog.h"
#include "mcp/handoff.h"
#include "mcp/pipes.h"

#define OWN_REACH "Croft-Reach: own\r\n"

static gboolean all_sandboxes;

static char *format_path(const CroftMcpRequest *request)
{
    const char *const *name = request->names;
    GString *path = g_string_new(NULL);

    for (const char *at = request->pattern + 1; *at != '\0'; at++) {
        if (*at == '*')
            g_string_append_uri_escaped(path, *name++, NULL, FALSE);
        else
            g_string_append_c(path, *at);
    }
    return g_string_free(path, FALSE);
}

static gboolean exchange(const CroftMcpHost *host, const CroftMcpRequest *request,
                         CroftMcpSink sink, gpointer data, GError **error)
{
    g_autofree char *path = format_path(request);
    g_autoptr(GString) query = g_string_new(request->query);
    gsize size = 0;
    const void *body = request->body != NULL ? g_bytes_get_data(request->body, &size) : NULL;
    g_autoptr(CroftHttp) http =
        croft_http_begin(&(CroftTarget){request->method, path, .query = query}, (gint64)size,
                         all_sandboxes ? NULL : OWN_REACH, error);

    if (http == NULL || (size > 0 && !croft_http_write(http, body, size, error)) ||
        !croft_http_finish(http, error))
        return FALSE;
    for (;;) {
        const guint8 *bytes;
        gssize count = croft_http_read(http, &bytes, error);

        if (count <= 0 || !sink(bytes, count, data))
            return count >= 0;
    }
}

gboolean croft_verb_mcp(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    g_autofree char *size = NULL, *ttl = NULL, *tools = NULL;
    const GOptionEntry flags[] = {
        {"size", 0, 0, G_OPTION_ARG_FILENAME, &size, N_("The size of new sandboxes"), N_("SIZE")},
        {"ttl", 0, 0, G_OPTION_ARG_FILENAME, &ttl, N_("Stop new sandboxes after this long"),
         N_("DURATION")},
        {"all-sandboxes", 0, 0, G_OPTION_ARG_NONE, &all_sandboxes,
         N_("Let its clients reach all of yours, and not only those they made")},
        {"tools", 0, 0, G_OPTION_ARG_FILENAME, &tools,
         N_("Serve only these tools and groups of them, or all"), N_("NAME,...")},
        {NULL},
    };

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 0, 0, error) ||
        (size != NULL && !croft_size_from_name(size, &(CroftSize){0}, error)) ||
        !croft_flags_add_text(&fields, "size", size, error) ||
        !croft_flags_add_duration(&fields, "ttlSeconds", ttl, G_TIME_SPAN_SECOND, error))
        return FALSE;

    g_autoptr(GVariant) defaults = g_variant_ref_sink(g_variant_dict_end(&fields));
    CroftMcpHost host = {exchange, (gpointer)cli->profile, defaults, croft_mcp_local_tools, tools};
    return croft_mcp_catalog_check(&host, error) && croft_mcp_serve_stdio(&host, error);
}
