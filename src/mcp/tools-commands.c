/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tools that run commands, to their end or as jobs. */
#include <glib/gi18n.h>

#include "common/json.h"
#include "mcp/text.h"
#include "mcp/tool.h"

#define WAIT_SECONDS_MAX 600
#define STDERR_MAX (CROFT_MCP_TEXT_MAX / 3)
#define POLL_FIRST (50 * G_TIME_SPAN_MILLISECOND)
#define POLL_MAX G_TIME_SPAN_SECOND
/* Longer than any record of the channel is in base64. */
#define EVENT_MAX (1024 * 1024)
#define EVENT_VALUES_MAX 32
#define EVENT_DATA "data: "
/* The largest that every JSON reader holds exactly. */
#define OFFSET_MAX ((G_GINT64_CONSTANT(1) << 53) - 1)

static GBytes *decode(CroftMembers *read, GVariant *object, const char *name)
{
    const char *text = croft_members_text(read, object, name);
    gsize size;
    guchar *bytes = g_base64_decode(text != NULL ? text : "", &size);

    return g_bytes_new_take(bytes, size);
}

GVariant *croft_mcp_exec(CroftMcpCall *call, GVariantDict *fields, GBytes **out, GBytes **err,
                         GError **error)
{
    g_variant_dict_insert(fields, "encoding", "s", "base64");

    GVariant *answer =
        croft_mcp_request_json(call, (CroftMcpRequest){"POST", "/sandboxes/*/exec"}, fields, error);
    *out = decode(&call->read, answer, "stdout");
    *err = decode(&call->read, answer, "stderr");
    return answer;
}

static char *fit(GBytes *bytes, gsize max)
{
    return croft_mcp_text_fit(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), max);
}

/* Goes inside the brackets of a result's last line, which no output can follow. */
static void append_ending(CroftMcpCall *call, GString *text, GVariant *outcome)
{
    gint64 signal = croft_members_integer(&call->read, outcome, "signal", 0, G_MAXINT, 0);
    gint64 code = croft_members_integer(&call->read, outcome, "exitCode", 0, G_MAXINT, -1);

    if (croft_members_flag(&call->read, outcome, "running", FALSE))
        g_string_append(text, "running");
    else if (code >= 0)
        g_string_append_printf(text, "exit code %d", (int)code);
    else
        g_string_append(text, "ended");
    if (signal > 0)
        g_string_append_printf(text, ", signal %d", (int)signal);
    if (croft_members_flag(&call->read, outcome, "timedOut", FALSE))
        g_string_append(text, ", timed out");
    if (croft_members_flag(&call->read, outcome, "outOfMemory", FALSE))
        g_string_append(text, ", out of memory");
}

static gboolean run_command(CroftMcpCall *call, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    g_autoptr(GBytes) out = NULL;
    g_autoptr(GBytes) err = NULL;

    g_variant_dict_insert(&fields, "timeoutSeconds", "i", CROFT_MCP_RUN_SECONDS);
    croft_mcp_copy(call, call->arguments, "command cwd env user stdin timeoutSeconds", &fields);

    GVariant *answer = croft_mcp_exec(call, &fields, &out, &err, error);
    if (answer == NULL)
        return FALSE;

    g_autofree char *err_text = fit(err, STDERR_MAX);
    g_autofree char *out_text = fit(out, CROFT_MCP_TEXT_MAX - strlen(err_text));
    g_autoptr(GString) text = g_string_new(NULL);

    croft_mcp_text_append_part(text, NULL, out_text);
    croft_mcp_text_append_part(text, "stderr", err_text);
    if (croft_members_flag(&call->read, answer, "truncated", FALSE))
        g_string_append_printf(text, "[%s]\n",
                               _("The output's true end was dropped: use start_job for so much"));
    append_ending(call, g_string_append_c(text, '['), answer);
    return croft_mcp_return_text(call, g_string_append_c(text, ']')->str);
}

static gboolean start_job(CroftMcpCall *call, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    CroftMcpRequest request = {"POST", "/sandboxes/*/exec"};

    croft_mcp_copy(call, call->arguments, "command cwd env user", &fields);
    g_variant_dict_insert(&fields, "detach", "b", TRUE);
    return croft_mcp_return_members(call, croft_mcp_request_json(call, request, &fields, error),
                                    "pid");
}

static gboolean list_jobs(CroftMcpCall *call, GError **error)
{
    GVariant *answer = croft_mcp_request_json(
        call, (CroftMcpRequest){"GET", "/sandboxes/*/processes"}, NULL, error);
    GVariant *jobs = croft_members_array(&call->read, answer, "processes");
    GVariantBuilder newest_first = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("av"));

    if (answer == NULL)
        return FALSE;
    for (gsize i = croft_members_count(jobs); i-- > 0;)
        g_variant_builder_add(&newest_first, "v", croft_members_item(&call->read, jobs, i));
    answer = croft_json_object_prepend(NULL, "jobs", g_variant_new("av", &newest_first));
    return croft_mcp_return_list(call, croft_members_hold(&call->read, answer), "jobs",
                                 "pid running exitCode command startedAt outputBytes");
}

static char *pid_of(CroftMcpCall *call)
{
    return g_strdup_printf("%d", (int)croft_mcp_integer(call, "pid", 0));
}

static gboolean kill_job(CroftMcpCall *call, GError **error)
{
    g_autofree char *pid = pid_of(call);
    g_autofree char *query = croft_mcp_query(call, "signal");
    CroftMcpRequest request = {"DELETE", "/sandboxes/*/processes/*", {NULL, pid}, query};

    return croft_mcp_return_members(call, croft_mcp_request_json(call, request, NULL, error), "ok");
}

typedef struct {
    GString *pending; /* of the Server-Sent Events */
    GString *output;
    gint64 start; /* of @output; it moves on if the sandbox has dropped what was asked for */
    gsize wanted;
} Reading;

/* Returns whether to go on. Output is the one kind of event that has an offset. */
static gboolean read_event(Reading *reading, const char *json, gsize length)
{
    g_auto(CroftMembers) read = {0};
    GVariant *event =
        croft_members_hold(&read, croft_json_parse(json, length, EVENT_VALUES_MAX, NULL));
    gint64 offset = croft_members_integer(&read, event, "offset", 0, OFFSET_MAX, -1);
    g_autoptr(GBytes) bytes = decode(&read, event, "data");
    gsize size = MIN(g_bytes_get_size(bytes), reading->wanted - reading->output->len);

    if (offset >= 0 && reading->output->len == 0)
        reading->start = offset;
    if (offset != reading->start + (gint64)reading->output->len || size == 0)
        return FALSE;
    g_string_append_len(reading->output, g_bytes_get_data(bytes, NULL), (gssize)size);
    return reading->output->len < reading->wanted;
}

static gboolean read_events(const guint8 *bytes, gsize size, gpointer data)
{
    Reading *reading = data;
    GString *pending = g_string_append_len(reading->pending, (const char *)bytes, (gssize)size);
    const char *line = pending->str;

    for (const char *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        const char *json = line + strlen(EVENT_DATA);

        /* A comment is the heartbeat: there is no more output for now. */
        if (*line == ':' ||
            (g_str_has_prefix(line, EVENT_DATA) && !read_event(reading, json, (gsize)(end - json))))
            return FALSE;
    }
    return g_string_erase(pending, 0, line - pending->str)->len <= EVENT_MAX;
}

static GVariant *await_job(CroftMcpCall *call, const char *pid, GError **error)
{
    CroftMcpRequest request = {"GET", "/sandboxes/*/processes/*", {NULL, pid}};
    gint64 deadline =
        g_get_monotonic_time() + croft_mcp_integer(call, "waitSeconds", 0) * G_TIME_SPAN_SECOND;

    for (GTimeSpan pause = POLL_FIRST;; pause = MIN(2 * pause, POLL_MAX)) {
        /* With a reader of its own, so that only the last answer is kept. */
        CroftMcpCall look = {call->host, call->tool, .arguments = call->arguments};
        GVariant *status = croft_mcp_request_json(&look, request, NULL, error);
        GTimeSpan left = deadline - g_get_monotonic_time();
        gboolean is_last = left <= 0 || !croft_members_flag(&look.read, status, "running", FALSE);

        if (is_last && status != NULL)
            croft_members_hold(&call->read, g_variant_ref(status));
        croft_members_clear(&look.read);
        if (is_last)
            return status;
        g_usleep(MIN(pause, left));
    }
}

static gboolean read_job(CroftMcpCall *call, GError **error)
{
    g_autoptr(GString) pending = g_string_new(NULL);
    g_autoptr(GString) output = g_string_new(NULL);
    g_autofree char *pid = pid_of(call);
    GVariant *status = await_job(call, pid, error);

    if (status == NULL)
        return FALSE;

    gint64 end = croft_members_integer(&call->read, status, "outputBytes", 0, OFFSET_MAX, 0);
    gint64 start = MIN(croft_mcp_integer(call, "offset", MAX(end - CROFT_MCP_TEXT_MAX, 0)), end);
    Reading reading = {pending, output, start, MIN(end - start, CROFT_MCP_TEXT_MAX)};
    g_autofree char *query = g_strdup_printf("encoding=base64&offset=%" G_GINT64_FORMAT, start);
    CroftMcpRequest request = {"GET", "/sandboxes/*/processes/*/output", {NULL, pid}, query};

    if (reading.wanted > 0 && !croft_mcp_exchange(call, request, read_events, &reading, error))
        return FALSE;
    if (reading.start + (gint64)output->len < end ||
        croft_members_flag(&call->read, status, "running", FALSE))
        g_string_truncate(output, croft_mcp_text_whole(output->str, output->len));

    g_autofree char *shown = croft_mcp_text_fit(output->str, output->len, CROFT_MCP_TEXT_MAX);
    g_autoptr(GString) text = g_string_new(NULL);

    croft_mcp_text_append_part(text, NULL, shown);
    append_ending(call, g_string_append_c(text, '['), status);
    g_string_append_printf(text, "; offset %lld, nextOffset %lld, outputBytes %lld]",
                           (long long)reading.start,
                           (long long)reading.start + (long long)output->len, (long long)end);
    return croft_mcp_return_text(call, text->str);
}

/* clang-format off */
#define COMMAND                                                                                    \
    CROFT_MCP_SANDBOX, {"command", CROFT_MCP_STRING, "A command for bash", TRUE},                  \
    {"cwd", CROFT_MCP_STRING, "Where to run it. Default: the sandbox's cwd"},                        \
    {"env", CROFT_MCP_MAP, "Variables for this command"}, CROFT_MCP_USER
#define PID {"pid", CROFT_MCP_INTEGER, "From start_job", TRUE, 1, G_MAXINT32}

const CroftMcpTool croft_mcp_command_tools[] = {
    {"run_command", "Run a command",
     "Runs a shell command in a sandbox, waits for it, and returns its output with the exit code "
     "in the last line. Of long output the middle is left out. Each call has a new shell.",
     CROFT_MCP_DESTRUCTIVE | CROFT_MCP_OPEN_WORLD, CROFT_MCP_NEEDS_EXEC,
     run_command, CROFT_MCP_PARAMETERS(
         COMMAND,
         {"stdin", CROFT_MCP_STRING, "All of its input"},
         {"timeoutSeconds", CROFT_MCP_INTEGER,
          "Then it is killed. Default: " G_STRINGIFY(CROFT_MCP_RUN_SECONDS),
          FALSE, 1, CROFT_MCP_RUN_SECONDS_MAX})},
    {"start_job", "Start a background job",
     "Starts a shell command, such as a server or a long build, and returns its pid at once. It "
     "outlives this connection, a stop and a fork.",
     CROFT_MCP_DESTRUCTIVE | CROFT_MCP_OPEN_WORLD, CROFT_MCP_NEEDS_EXEC,
     start_job, CROFT_MCP_PARAMETERS(COMMAND)},
    {"list_jobs", "List jobs", "Lists a sandbox's running and recent jobs, newest first.",
     CROFT_MCP_READ_ONLY, CROFT_MCP_NEEDS_EXEC, list_jobs, CROFT_MCP_PARAMETERS(CROFT_MCP_SANDBOX)},
    {"read_job", "Read a job's output",
     "Returns a job's stdout and stderr together. The last line says whether it is running or how "
     "it ended, and gives the nextOffset.",
     CROFT_MCP_READ_ONLY, CROFT_MCP_NEEDS_EXEC, read_job, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX, PID,
         {"offset", CROFT_MCP_INTEGER, "The byte to start at, such as the last nextOffset. "
                                       "Default: as far back from the end as fits",
          FALSE, 0, OFFSET_MAX},
         {"waitSeconds", CROFT_MCP_INTEGER, "First wait up to this long for it to end. Default: 0",
          FALSE, 0, WAIT_SECONDS_MAX})},
    {"kill_job", "Signal a job", "Sends a signal to a job and its process group.",
     CROFT_MCP_DESTRUCTIVE, CROFT_MCP_NEEDS_EXEC, kill_job, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX, PID,
         {"signal", CROFT_MCP_STRING, "Such as INT or KILL. Default: TERM"})},
    {NULL},
};
/* clang-format on */
