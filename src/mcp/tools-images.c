/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tools for images, and for the builds that make them. */
#include <glib/gi18n.h>

#include "api/limits.h"
#include "mcp/text.h"
#include "mcp/tool.h"

#define IMAGE "name own kind source entrypoint createdAt"
#define BUILD "id name state step"
#define PAGE "limit=25"
/* Clients commonly give up after 60. */
#define WAIT_SECONDS 45
#define WAIT_SECONDS_MAX 3600
#define POLL_SECONDS 2
#define POLL_INTERVAL (200 * G_TIME_SPAN_MILLISECOND)
#define LOG_BYTES_MAX (8 * 1024)
#define LOG_PAGES_MAX (CROFT_BUILD_LINES_MAX / CROFT_PAGE_ROWS_MAX + 1)

static gboolean list_images(CroftMcpCall *call, GError **error)
{
    g_autofree char *cursor = croft_mcp_query(call, "cursor");
    g_autofree char *query = g_strconcat(PAGE "&", cursor, NULL);
    CroftMcpRequest request = {"GET", "/images", .query = query};

    return croft_mcp_return_list(call, croft_mcp_request_json(call, request, NULL, error), "images",
                                 IMAGE);
}

static GVariant *get_log(CroftMcpCall *call, const char *id, gint64 after, int seconds,
                         GError **error)
{
    g_autofree char *query =
        g_strdup_printf("after=%" G_GINT64_FORMAT "&waitSeconds=%d", after, seconds);

    return croft_mcp_request_json(call, (CroftMcpRequest){"GET", "/builds/*/log", {id}, query},
                                  NULL, error);
}

/* Whole lines, and as many as could be read. */
static char *read_end_of_log(CroftMcpCall *call, const char *id)
{
    g_autoptr(GString) text = g_string_new(NULL);
    gboolean is_done = FALSE;
    gint64 last = 0;

    for (int pages = 0; pages < LOG_PAGES_MAX && !is_done; pages++) {
        /* A call of its own, so that each page is freed. */
        CroftMcpCall paging = {call->host};
        GVariant *page = get_log(&paging, id, last, 0, NULL);
        GVariant *lines = croft_members_array(&paging.read, page, "lines");

        for (gsize i = 0; i < croft_members_count(lines); i++) {
            GVariant *line = croft_members_item(&paging.read, lines, i);
            const char *words = croft_members_text(&paging.read, line, "text");

            last = croft_members_integer(&paging.read, line, "number", 0, G_MAXINT64, last);
            g_string_append_printf(text, "%s\n", words != NULL ? words : "");
        }
        if (text->len > LOG_BYTES_MAX)
            g_string_erase(text, 0,
                           strchr(text->str + text->len - LOG_BYTES_MAX, '\n') + 1 - text->str);
        is_done = croft_members_flag(&paging.read, page, "done", TRUE);
        croft_members_clear(&paging.read);
    }
    return croft_mcp_text_fit(text->str, text->len, LOG_BYTES_MAX);
}

static char *fit_member(CroftMcpCall *call, GVariant *build, const char *name)
{
    const char *text = croft_members_text(&call->read, build, name);

    return text != NULL ? croft_mcp_text_fit(text, strlen(text), LOG_BYTES_MAX / 2) : g_strdup("");
}

static gboolean return_failure(CroftMcpCall *call, const char *id, GVariant *build)
{
    g_autofree char *step = fit_member(call, build, "step");
    g_autofree char *message = fit_member(call, build, "message");
    g_autofree char *code = fit_member(call, build, "error");
    g_autofree char *log = read_end_of_log(call, id);
    g_autofree char *text = g_strdup_printf("The end of the log:\n%s\nThe build failed%s%s: %s",
                                            log, *step != '\0' ? " at " : "", step, message);

    return croft_mcp_return_failure(call, text, croft_error_from_code(code));
}

/* A new reference to the build, once it has changed or @seconds have passed. */
static GVariant *poll_build(const CroftMcpHost *host, const char *id, int seconds, GError **error)
{
    CroftMcpCall call = {host};
    /* Past every line, so that only the state comes. */
    GVariant *page = get_log(&call, id, CROFT_EVENT_ID_MAX, seconds, error);
    GVariant *build = croft_members_object(&call.read, page, "build");

    if (build != NULL)
        g_variant_ref(build);
    else if (page != NULL)
        croft_fail(error, CROFT_ERROR_INTERNAL, _("The gateway's answer cannot be understood"));
    croft_members_clear(&call.read);
    return build;
}

static gboolean wait_for(CroftMcpCall *call, const char *id, gint64 started_at, GError **error)
{
    gint64 deadline =
        started_at + croft_mcp_integer(call, "waitSeconds", WAIT_SECONDS) * G_TIME_SPAN_SECOND;

    for (;; g_usleep(POLL_INTERVAL)) {
        gint64 left = (deadline - g_get_monotonic_time()) / G_TIME_SPAN_SECOND;
        g_autoptr(GVariant) build =
            poll_build(call->host, id, (int)CLAMP(left, 0, POLL_SECONDS), error);
        const char *state = "", *step;

        if (build == NULL)
            return FALSE;
        g_variant_lookup(build, "state", "&s", &state);
        if (g_variant_lookup(build, "step", "&s", &step))
            croft_mcp_progress_set_message(call->progress, step);
        if (g_str_equal(state, "failed"))
            return return_failure(call, id, build);
        if (left <= 0 || !(g_str_equal(state, "waiting") || g_str_equal(state, "running")))
            return croft_mcp_return_members(call, build, BUILD);
    }
}

static gboolean build_image(CroftMcpCall *call, GError **error)
{
    const char *dockerfile = croft_mcp_text(call, "dockerfile");
    GVariant *allowed = croft_members_strings(&call->read, call->arguments, "allow");
    g_autofree char *named = croft_mcp_query(call, "name noCache");
    g_autoptr(GString) query = g_string_new(named);
    g_autoptr(GBytes) body = g_bytes_new(dockerfile, strlen(dockerfile));
    gint64 started_at = g_get_monotonic_time();

    if (allowed != NULL) {
        g_autofree const char **entries = g_variant_get_strv(allowed, NULL);
        g_autofree char *list = g_strjoinv(",", (char **)entries);

        g_string_append(query, "&egress=");
        g_string_append_uri_escaped(query, *list != '\0' ? list : "none", NULL, FALSE);
    }

    CroftMcpRequest request = {"POST", "/images/build", .query = query->str, .body = body};
    GVariant *build = croft_mcp_request_json(call, request, NULL, error);
    if (build == NULL)
        return FALSE;

    const char *id = croft_members_need_text(&call->read, build, "id");
    return croft_members_check(&call->read, error) && wait_for(call, id, started_at, error);
}

static gboolean wait_for_build(CroftMcpCall *call, GError **error)
{
    return wait_for(call, croft_mcp_text(call, "build"), g_get_monotonic_time(), error);
}

static gboolean cancel_build(CroftMcpCall *call, GError **error)
{
    CroftMcpRequest request = {"POST", "/builds/*/cancel", {croft_mcp_text(call, "build")}};

    return croft_mcp_return_members(call, croft_mcp_request_json(call, request, NULL, error),
                                    BUILD);
}

/* clang-format off */
#define NEEDS (CROFT_MCP_NEEDS_CREATE | CROFT_MCP_NEEDS_BUILDER)
#define BUILD_ID {"build", CROFT_MCP_STRING, "The id that build_image gave", TRUE}
#define WAIT {"waitSeconds", CROFT_MCP_INTEGER, "How long to wait for its end. Default: 45", \
              FALSE, 0, WAIT_SECONDS_MAX}

const CroftMcpTool croft_mcp_image_tools[] = {
    {"list_images", "List images",
     "Lists the images that are on the host, by name. \"own\" marks the user's, with the \"source\" "
     "that one was pulled from. create_sandbox also takes any image in a registry.",
     CROFT_MCP_READ_ONLY, 0, list_images, CROFT_MCP_PARAMETERS(CROFT_MCP_CURSOR)},
    {"build_image", "Build an image",
     "Builds an image for create_sandbox from the text of a Dockerfile. No files come with it, so "
     "write them with heredocs. If the state is not yet ready, call wait_for_build. A failure "
     "gives the end of the log.",
     CROFT_MCP_DESTRUCTIVE | CROFT_MCP_OPEN_WORLD, NEEDS | CROFT_MCP_NEEDS_EXEC,
     build_image, CROFT_MCP_PARAMETERS(
         {"name", CROFT_MCP_STRING, "A word in lower case. It replaces your image of that name", TRUE},
         {"dockerfile", CROFT_MCP_STRING, "FROM may name one of list_images, or an image in a "
                                          "registry", TRUE},
         {"noCache", CROFT_MCP_BOOLEAN, "Run every step, changed or not"},
         {"allow", CROFT_MCP_STRINGS, "The only domains, *.domains and CIDRs that it may reach, "
                                      "registries too; [] for none. Default: all of the internet"},
         WAIT)},
    {"wait_for_build", "Wait for a build",
     "Waits for a build to end, and gives its state and step. A failure gives the end of the log.",
     CROFT_MCP_READ_ONLY, NEEDS, wait_for_build, CROFT_MCP_PARAMETERS(BUILD_ID, WAIT)},
    {"cancel_build", "Cancel a build", "Ends a build that is waiting or running. It makes no image.",
     CROFT_MCP_DESTRUCTIVE | CROFT_MCP_IDEMPOTENT, NEEDS,
     cancel_build, CROFT_MCP_PARAMETERS(BUILD_ID)},
    {NULL},
};
/* clang-format on */
