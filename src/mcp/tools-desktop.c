/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tools for a sandbox's desktop, over the script that "croft desktop" runs too. */
#include <glib/gi18n.h>

#include "croft/agents/scripts.h"
#include "mcp/image.h"
#include "mcp/text.h"
#include "mcp/tool.h"

#define SCREENSHOT_MAX (4 * 1024 * 1024)
#define STDERR_MAX 1024
#define COORDINATE_MAX 16383
#define CLICKS_MAX 50

/* Returns what the script printed. @words ends with NULL. */
static GBytes *run_script(CroftMcpCall *call, const char *const *words, const char *input,
                          GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(GBytes) out = NULL;
    g_autoptr(GBytes) err = NULL;

    g_strv_builder_add_many(builder, "sh", "-c", croft_desktop_script, "croft-desktop", NULL);
    g_strv_builder_addv(builder, (const char **)words);

    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_variant_dict_insert(&fields, "command", "^as", command);
    g_variant_dict_insert(&fields, "timeoutSeconds", "i", CROFT_DESKTOP_SECONDS);
    if (input != NULL)
        g_variant_dict_insert(&fields, "stdin", "s", input);

    GVariant *answer = croft_mcp_exec(call, &fields, &out, &err, error);
    gint64 status = croft_members_integer(&call->read, answer, "exitCode", 0, G_MAXINT, 1);
    if (answer == NULL)
        return NULL;
    if (status == 0)
        return g_steal_pointer(&out);

    g_autofree char *complaint =
        croft_mcp_text_fit(g_bytes_get_data(err, NULL), g_bytes_get_size(err), STDERR_MAX);
    croft_fail(error, CROFT_ERROR_WRONG_STATE, _("The desktop failed with status %d: %s"),
               (int)status, g_strstrip(complaint));
    return NULL;
}

static gboolean act(CroftMcpCall *call, const char *const *words, const char *input, GError **error)
{
    g_autoptr(GBytes) out = run_script(call, words, input, error);

    return out != NULL &&
           croft_mcp_return_text(call, _("Done. Take a screenshot to see the effect."));
}

static gboolean screenshot(CroftMcpCall *call, GError **error)
{
    g_autoptr(GBytes) png = run_script(call, (const char *[]){"screenshot", NULL}, NULL, error);
    gsize size;

    if (png == NULL)
        return FALSE;

    const void *bytes = g_bytes_get_data(png, &size);
    if (size > SCREENSHOT_MAX || g_strcmp0(croft_mcp_image_type(bytes, size), "image/png") != 0)
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("The sandbox gave no PNG image of up to %d MiB"), SCREENSHOT_MAX >> 20);
    return croft_mcp_return_image(call, "image/png", bytes, size);
}

static char *format_argument(CroftMcpCall *call, const char *name)
{
    return g_strdup_printf("%d", (int)croft_mcp_integer(call, name, 1));
}

static gboolean click(CroftMcpCall *call, GError **error)
{
    g_autofree char *x = format_argument(call, "x");
    g_autofree char *y = format_argument(call, "y");
    g_autofree char *button = format_argument(call, "button");
    g_autofree char *count = format_argument(call, "count");

    return act(call, (const char *[]){"click", x, y, button, count, NULL}, NULL, error);
}

static gboolean type_text(CroftMcpCall *call, GError **error)
{
    return act(call, (const char *[]){"type", NULL}, croft_mcp_text(call, "text"), error);
}

static gboolean press_key(CroftMcpCall *call, GError **error)
{
    return act(call, (const char *[]){"key", croft_mcp_text(call, "key"), NULL}, NULL, error);
}

static gboolean open_url(CroftMcpCall *call, GError **error)
{
    return act(call, (const char *[]){"open", croft_mcp_text(call, "url"), NULL}, NULL, error);
}

#define ACTS (CROFT_MCP_DESTRUCTIVE | CROFT_MCP_OPEN_WORLD)
#define NEEDS (CROFT_MCP_NEEDS_EXEC | CROFT_MCP_NEEDS_DESKTOP)

/* clang-format off */
const CroftMcpTool croft_mcp_desktop_tools[] = {
    {"screenshot", "Take a screenshot",
     "Shows a sandbox's desktop, and starts that first if need be. The sandbox must be of an "
     "image that has one, such as desktop or full.",
     CROFT_MCP_READ_ONLY, NEEDS, screenshot, CROFT_MCP_PARAMETERS(CROFT_MCP_SANDBOX)},
    {"click", "Click or scroll", "Clicks or scrolls at a point of the desktop.",
     ACTS, NEEDS, click, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX,
         {"x", CROFT_MCP_INTEGER, "Pixels from a screenshot's left", TRUE, 0, COORDINATE_MAX},
         {"y", CROFT_MCP_INTEGER, "Pixels from its top", TRUE, 0, COORDINATE_MAX},
         {"button", CROFT_MCP_INTEGER, "1 left (default), 2 middle, 3 right; to scroll, 4 up, "
                                       "5 down, 6 left, 7 right", FALSE, 1, 7},
         {"count", CROFT_MCP_INTEGER, "2 for a double click. Default: 1", FALSE, 1, CLICKS_MAX})},
    {"type_text", "Type text", "Types text into the desktop's focused window.",
     ACTS, NEEDS, type_text, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX, {"text", CROFT_MCP_STRING, "What to type", TRUE})},
    {"press_key", "Press a key", "Presses a key, or several together, on the desktop.",
     ACTS, NEEDS, press_key, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX,
         {"key", CROFT_MCP_STRING, "As xdotool names it, such as Return, Tab or ctrl+l", TRUE})},
    {"open_url", "Open a URL", "Opens a page in the desktop's browser.",
     CROFT_MCP_OPEN_WORLD, NEEDS, open_url, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX, {"url", CROFT_MCP_STRING, "As the sandbox reaches it", TRUE})},
    {NULL},
};
/* clang-format on */
