/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tools for sandboxes, their ports and their snapshots. */
#include "mcp/text.h"
#include "mcp/tool.h"

#define BRIEF "id name state image size isolated labels"
#define FULL                                                                                       \
    BRIEF " host reason cpus memory disk diskUsed egress allow networks secrets createdAt "        \
          "expiresAt "                                                                             \
          "deleteAt memoryRestored resumeReason volumes"
#define SNAPSHOT "name sandbox image hasMemory isolated createdAt unreachable"
#define PAGE "limit=50"
#define TTL_SECONDS_MAX (30 * 24 * 3600)
#define FORKS_MAX 16
#define USER_QUERY_SECONDS 20

GVariant *croft_mcp_create(CroftMcpCall *call, GVariantDict *fields, GError **error)
{
    g_auto(GVariantDict) all = G_VARIANT_DICT_INIT(call->host->defaults);
    GVariant *given = croft_members_hold(&call->read, g_variant_dict_end(fields));
    GVariantIter iter;
    const char *name;
    GVariant *value;

    g_variant_dict_init(fields, NULL);
    /* A snapshot has a size of its own. */
    if (croft_members_any(&call->read, given, "fromSnapshot") != NULL)
        g_variant_dict_remove(&all, "size");
    for (g_variant_iter_init(&iter, given); g_variant_iter_loop(&iter, "{&sv}", &name, &value);)
        g_variant_dict_insert_value(&all, name, value);
    return croft_mcp_request_json(call, (CroftMcpRequest){"POST", "/sandboxes"}, &all, error);
}

/* Only the guest knows these. They are left out if it cannot be asked, as without the scope exec.
 */
static GVariant *add_user_and_cwd(CroftMcpCall *call, GVariant *sandbox)
{
    static const char *const command[] = {"sh", "-c", "id -un || id -u; pwd", NULL};
    CroftMcpRequest request = {
        "POST", "/sandboxes/*/exec", {croft_members_text(&call->read, sandbox, "id")}};
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);

    if (request.names[0] == NULL)
        return sandbox;
    g_variant_dict_insert(&fields, "command", "^as", command);
    g_variant_dict_insert(&fields, "timeoutSeconds", "i", USER_QUERY_SECONDS);

    const char *out = croft_members_text(
        &call->read, croft_mcp_request_json(call, request, &fields, NULL), "stdout");
    g_autofree char *text =
        out != NULL ? croft_mcp_text_fit(out, strlen(out), PATH_MAX) : g_strdup("");
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    if (g_strv_length(lines) < 2)
        return sandbox;

    g_auto(GVariantDict) whole = G_VARIANT_DICT_INIT(sandbox);
    g_variant_dict_insert(&whole, "user", "s", lines[0]);
    g_variant_dict_insert(&whole, "cwd", "s", lines[g_strv_length(lines) - 1]);
    return croft_members_hold(&call->read, g_variant_dict_end(&whole));
}

static gboolean create(CroftMcpCall *call, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    GVariant *allowed = croft_members_strings(&call->read, call->arguments, "allow");

    croft_mcp_copy(call, call->arguments,
                   "name image entrypoint fromSnapshot size env labels volumes ttlSeconds",
                   &fields);
    g_variant_dict_insert(&fields, "isolated", "b", croft_mcp_flag(call, "isolated", TRUE));
    if (allowed != NULL)
        g_variant_dict_insert_value(
            &fields, "egress",
            croft_members_count(allowed) > 0 ? allowed : g_variant_new_string("none"));
    return croft_mcp_return_members(
        call, add_user_and_cwd(call, croft_mcp_create(call, &fields, error)), FULL " user cwd");
}

/* The tool's own route, with every argument but the sandbox in the body. */
static GVariant *pass_on(CroftMcpCall *call, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(call->arguments);

    g_variant_dict_remove(&fields, "sandbox");
    return croft_mcp_request_json(call, (CroftMcpRequest){call->tool->method, call->tool->pattern},
                                  g_str_equal(call->tool->method, "POST") ? &fields : NULL, error);
}

static gboolean return_sandbox(CroftMcpCall *call, GError **error)
{
    return croft_mcp_return_members(call, pass_on(call, error), FULL);
}

static gboolean give_done(CroftMcpCall *call, GError **error)
{
    return croft_mcp_return_members(call, pass_on(call, error), "ok");
}

static gboolean return_page(CroftMcpCall *call, const char *names, GError **error)
{
    g_autofree char *cursor = croft_mcp_query(call, "cursor");
    g_autofree char *query = g_strconcat(PAGE "&", cursor, NULL);
    GVariant *page = croft_mcp_request_json(
        call, (CroftMcpRequest){"GET", call->tool->pattern, .query = query}, NULL, error);

    return croft_mcp_return_list(call, page, call->tool->pattern + 1, names);
}

static gboolean list_sandboxes(CroftMcpCall *call, GError **error)
{
    /* Without labels, so that a whole page always fits. */
    return return_page(call, "id name state image size isolated", error);
}

static gboolean list_snapshots(CroftMcpCall *call, GError **error)
{
    return return_page(call, SNAPSHOT, error);
}

static gboolean fork_sandbox(CroftMcpCall *call, GError **error)
{
    return croft_mcp_return_list(call, pass_on(call, error), "sandboxes", "id name state");
}

static gboolean snapshot(CroftMcpCall *call, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    CroftMcpRequest request = {"POST", "/sandboxes/*/snapshots"};

    croft_mcp_copy(call, call->arguments, "name", &fields);
    g_variant_dict_insert(&fields, "memory", "b", croft_mcp_flag(call, "memory", TRUE));
    return croft_mcp_return_members(call, croft_mcp_request_json(call, request, &fields, error),
                                    SNAPSHOT);
}

static gboolean delete_snapshot(CroftMcpCall *call, GError **error)
{
    CroftMcpRequest request = {"DELETE", "/snapshots/*", {croft_mcp_text(call, "snapshot")}};

    return croft_mcp_return_members(call, croft_mcp_request_json(call, request, NULL, error), "ok");
}

static gboolean host_port(CroftMcpCall *call, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    CroftMcpRequest request = {"POST", "/sandboxes/*/ports"};

    croft_mcp_copy(call, call->arguments, "port public", &fields);
    /* Development servers listen on loopback. */
    g_variant_dict_insert(&fields, "localhost", "b", TRUE);
    return croft_mcp_return_members(call, croft_mcp_request_json(call, request, &fields, error),
                                    "port url public");
}

static gboolean unhost_port(CroftMcpCall *call, GError **error)
{
    g_autofree char *port = g_strdup_printf("%d", (int)croft_mcp_integer(call, "port", 0));
    CroftMcpRequest request = {"DELETE", "/sandboxes/*/ports/*", {NULL, port}};

    return croft_mcp_return_members(call, croft_mcp_request_json(call, request, NULL, error), "ok");
}

/* clang-format off */
#define PORT {"port", CROFT_MCP_INTEGER, "The TCP port in the sandbox", TRUE, 1, G_MAXUINT16}
#define SNAPSHOT_NAME {"snapshot", CROFT_MCP_STRING, "The snapshot's name", TRUE}

const CroftMcpTool croft_mcp_sandbox_tools[] = {
    {"create_sandbox", "Create a sandbox",
     "Starts a new Linux virtual machine, and returns its name, its default user, and the cwd "
     "where commands and relative paths start. It stops when it is idle, and wakes when it is "
     "used.",
     CROFT_MCP_OPEN_WORLD, CROFT_MCP_NEEDS_CREATE, create, CROFT_MCP_PARAMETERS(
         {"name", CROFT_MCP_STRING, "Lower-case letters, digits and hyphens. Default: made up"},
         {"image", CROFT_MCP_STRING, "One of list_images, or a registry's, with a tag or a slash: "
                                     "python:3.12, ghcr.io/team/app. Its first pull can take "
                                     "minutes. Default: the host's"},
         {"entrypoint", CROFT_MCP_BOOLEAN, "Also start the image's ENTRYPOINT and CMD, as a job"},
         {"fromSnapshot", CROFT_MCP_STRING, "A snapshot to start from, in place of an image"},
         {"size", CROFT_MCP_STRING, "A named size, such as small or large"},
         {"env", CROFT_MCP_MAP, "Variables for every command"},
         {"labels", CROFT_MCP_MAP, "Notes of your own"},
         {"volumes", CROFT_MCP_STRINGS, "Volumes to mount, each NAME:/PATH, or NAME:/PATH:ro for "
                                        "reading only"},
         {"allow", CROFT_MCP_STRINGS, "The only domains, *.domains and CIDRs that it may reach; "
                                      "[] for none. Default: all of the internet"},
         {"ttlSeconds", CROFT_MCP_INTEGER, "Stop it after this long, busy or not",
          FALSE, 1, TTL_SECONDS_MAX},
         {"isolated", CROFT_MCP_BOOLEAN, "Keep it from the user's variables and other sandboxes. "
                                         "Default: true, and false counts only if the user has "
                                         "allowed that"})},
    {"list_sandboxes", "List sandboxes", "Lists the sandboxes that you may use, oldest first.",
     CROFT_MCP_READ_ONLY, 0, list_sandboxes, CROFT_MCP_PARAMETERS(CROFT_MCP_CURSOR),
     "GET", "/sandboxes"},
    {"show_sandbox", "Show a sandbox",
     "Gives a sandbox's state, size, labels, network rules and deadlines, without waking it.",
     CROFT_MCP_READ_ONLY, 0, return_sandbox, CROFT_MCP_PARAMETERS(CROFT_MCP_SANDBOX),
     "GET", "/sandboxes/*"},
    {"stop_sandbox", "Stop a sandbox",
     "Saves a sandbox with its memory and processes, and frees its machine until it is resumed.",
     CROFT_MCP_IDEMPOTENT, CROFT_MCP_NEEDS_MANAGE_OR_GUEST,
     return_sandbox, CROFT_MCP_PARAMETERS(CROFT_MCP_SANDBOX),
     "POST", "/sandboxes/*/stop"},
    {"resume_sandbox", "Resume a sandbox", "Makes a stopped sandbox carry on where it was.",
     CROFT_MCP_IDEMPOTENT, CROFT_MCP_NEEDS_MANAGE,
     return_sandbox, CROFT_MCP_PARAMETERS(CROFT_MCP_SANDBOX),
     "POST", "/sandboxes/*/resume"},
    {"fork_sandbox", "Fork a sandbox",
     "Copies a sandbox with its files, memory and running processes, to try several ways at once.",
     0, CROFT_MCP_NEEDS_CREATE, fork_sandbox, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX,
         {"name", CROFT_MCP_STRING, "The copy's name; several get -1, -2 and so on"},
         {"count", CROFT_MCP_INTEGER, "How many copies. Default: 1", FALSE, 1, FORKS_MAX}),
     "POST", "/sandboxes/*/fork"},
    {"delete_sandbox", "Delete a sandbox", "Deletes a sandbox with all its files, for good.",
     CROFT_MCP_DESTRUCTIVE | CROFT_MCP_IDEMPOTENT, CROFT_MCP_NEEDS_MANAGE, give_done,
     CROFT_MCP_PARAMETERS(CROFT_MCP_SANDBOX), "DELETE", "/sandboxes/*"},
    {NULL},
};

const CroftMcpTool croft_mcp_snapshot_tools[] = {
    {"snapshot_sandbox", "Snapshot a sandbox",
     "Saves a sandbox under a name, to roll back to or to make others from. It goes on running.",
     0, CROFT_MCP_NEEDS_MANAGE_OR_GUEST, snapshot, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX,
         {"name", CROFT_MCP_STRING, "Lower-case letters, digits and hyphens", TRUE},
         {"memory", CROFT_MCP_BOOLEAN, "Keep the running processes too. Default: true"})},
    {"list_snapshots", "List snapshots", "Lists the snapshots that you may use, oldest first.",
     CROFT_MCP_READ_ONLY, 0, list_snapshots, CROFT_MCP_PARAMETERS(CROFT_MCP_CURSOR),
     "GET", "/snapshots"},
    {"rollback_sandbox", "Roll a sandbox back",
     "Puts a snapshot in place of a sandbox's files and processes. All that it has now is lost.",
     CROFT_MCP_DESTRUCTIVE, CROFT_MCP_NEEDS_MANAGE,
     return_sandbox, CROFT_MCP_PARAMETERS(CROFT_MCP_SANDBOX, SNAPSHOT_NAME),
     "POST", "/sandboxes/*/rollback"},
    {"delete_snapshot", "Delete a snapshot",
     "Deletes a snapshot for good. Sandboxes that were made from it are unharmed.",
     CROFT_MCP_DESTRUCTIVE | CROFT_MCP_IDEMPOTENT, CROFT_MCP_NEEDS_MANAGE, delete_snapshot,
     CROFT_MCP_PARAMETERS(SNAPSHOT_NAME)},
    {NULL},
};

const CroftMcpTool croft_mcp_port_tools[] = {
    {"host_port", "Host a port",
     "Gives a web server in a sandbox an HTTPS URL for the user. The URL holds its own token, "
     "unless it is public.",
     CROFT_MCP_IDEMPOTENT | CROFT_MCP_OPEN_WORLD, CROFT_MCP_NEEDS_PORTS | CROFT_MCP_NEEDS_EDGE,
     host_port, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX, PORT,
         {"public", CROFT_MCP_BOOLEAN, "Let anyone in without a token. Only if the user asks"})},
    {"unhost_port", "Unhost a port", "Takes a port's URL away.",
     CROFT_MCP_DESTRUCTIVE | CROFT_MCP_IDEMPOTENT, CROFT_MCP_NEEDS_PORTS | CROFT_MCP_NEEDS_EDGE,
     unhost_port,
     CROFT_MCP_PARAMETERS(CROFT_MCP_SANDBOX, PORT)},
    {NULL},
};
/* clang-format on */
