/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mcp/handoff.h"

#include <glib/gi18n.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/http.h"
#include "client/local.h"
#include "common/file.h"
#include "common/json.h"
#include "mcp/project.h"

#define PROVIDER "claude-code"
#define IMAGE "full-agents"
#define REPLY_VALUES_MAX 64

static gboolean is_within(const char *path, const char *folder)
{
    gsize length = g_str_equal(folder, "/") ? 0 : strlen(folder);

    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

/* A model chooses the folder, so it must lie in the working folder, which may not be the home. */
static char *choose_folder(const char *given, GError **error)
{
    g_autofree char *here = realpath(".", NULL);
    g_autofree char *home = realpath(g_get_home_dir(), NULL);
    g_autofree char *folder = realpath(given != NULL ? given : ".", NULL);

    if (here == NULL || folder == NULL)
        croft_local_fail(error, _("Cannot find"), given != NULL ? given : ".");
    else if (is_within(home != NULL ? home : "/", here))
        croft_fail(error, CROFT_ERROR_FORBIDDEN,
                   _("This server was started in the home folder or above it: start \"croft mcp\" "
                     "in the project's folder"));
    else if (!is_within(folder, here) || !g_file_test(folder, G_FILE_TEST_IS_DIR))
        croft_fail(error, CROFT_ERROR_FORBIDDEN,
                   _("\"folder\" must be the working folder, or a folder inside it"));
    else
        return g_steal_pointer(&folder);
    return NULL;
}

/* Returns its absolute path. One that is there already may hold an agent's work. */
static const char *make_destination(CroftMcpCall *call, const char *sandbox, const char *folder,
                                    GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    g_autofree char *base = g_utf8_make_valid(strrchr(folder, '/') + 1, -1);
    CroftMcpRequest request = {"POST", "/sandboxes/*/files/mkdir", {sandbox}};

    g_variant_dict_insert_value(&fields, "path", g_variant_new_printf("~/%s", base));

    GVariant *made = croft_mcp_request_json(call, request, &fields, error);
    const char *path = croft_members_text(&call->read, made, "path");
    if (made == NULL)
        return NULL;
    if (path != NULL && !croft_members_flag(&call->read, made, "existed", TRUE))
        return path;
    croft_fail(error, CROFT_ERROR_NAME_TAKEN,
               _("The sandbox already has ~/%s, and nothing was copied over it: leave \"sandbox\" "
                 "out, or move that folder first"),
               base);
    return NULL;
}

/* Removes what a failed attempt made, so that a retry is not refused. */
static void undo(CroftMcpCall *call, const char *sandbox, const char *cwd)
{
    g_autoptr(GString) query = g_string_new("recursive=true");
    CroftMcpRequest request = {"DELETE", "/sandboxes/*", {sandbox}};

    if (croft_mcp_text(call, "sandbox") != NULL) {
        if (cwd == NULL)
            return;
        croft_query_add(query, "path", cwd);
        request = (CroftMcpRequest){"DELETE", "/sandboxes/*/files", {sandbox}, query->str};
    }
    croft_mcp_request_json(call, request, NULL, NULL);
}

/* Not as an argument, which other users of this machine could read. */
static gboolean put_on_stdin(const char *text, GError **error)
{
    int fd = memfd_create("prompt", MFD_CLOEXEC);
    gboolean done = fd >= 0 && croft_local_write_all(fd, text, strlen(text)) &&
                    lseek(fd, 0, SEEK_SET) == 0 && dup2(fd, STDIN_FILENO) >= 0;

    if (!done)
        croft_fail_errno(error, _("Cannot pass the prompt on"));
    croft_fd_clear(&fd);
    return done;
}

/* Returns what "croft prompt" prints. Each call of a tool has this process to itself. */
static GVariant *start_agent(CroftMcpCall *call, const char *sandbox, const char *cwd,
                             GError **error)
{
    const char *provider = croft_mcp_text(call, "provider");
    g_autofree char *provider_flag =
        g_strconcat("--provider=", provider != NULL ? provider : PROVIDER, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autofree char *out = NULL, *err = NULL;
    int status;

    g_strv_builder_add(builder, "/proc/self/exe");
    if (call->host->data != NULL)
        g_strv_builder_add_many(builder, "--profile", call->host->data, NULL);
    g_strv_builder_add_many(builder, "prompt", sandbox, provider_flag, "--cwd", cwd, "--detach",
                            "--with-login", "--json", "--", "-", NULL);

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    if (!put_on_stdin(croft_mcp_text(call, "prompt"), error) ||
        !g_spawn_sync(NULL, argv, NULL, G_SPAWN_CHILD_INHERITS_STDIN, NULL, NULL, &out, &err,
                      &status, error))
        return NULL;

    const char *text = g_strchomp(status == 0 ? out : err);
    const char *last_line = strrchr(text, '\n') != NULL ? strrchr(text, '\n') : text;
    GVariant *reply = croft_members_hold(
        &call->read, croft_json_parse(last_line, strlen(last_line), REPLY_VALUES_MAX, NULL));
    if (reply == NULL || !g_variant_is_of_type(reply, G_VARIANT_TYPE_VARDICT))
        croft_fail(error, CROFT_ERROR_INTERNAL, _("The agent was not started: %s"), text);
    else if (status != 0)
        croft_http_fail_from_json(reply, error);
    else
        return reply;
    return NULL;
}

static GVariant *get_sandbox(CroftMcpCall *call, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);

    if (croft_mcp_text(call, "sandbox") != NULL)
        return croft_mcp_request_json(call, (CroftMcpRequest){"GET", "/sandboxes/*"}, NULL, error);
    g_variant_dict_insert(&fields, "image", "s", IMAGE);
    croft_mcp_copy(call, call->arguments, "image secrets", &fields);
    g_variant_dict_insert(&fields, "isolated", "b", TRUE);
    return croft_mcp_create(call, &fields, error);
}

static gboolean hand_off(CroftMcpCall *call, GError **error)
{
    g_auto(GVariantDict) result = G_VARIANT_DICT_INIT(NULL);
    g_autofree char *folder = choose_folder(croft_mcp_text(call, "folder"), error);
    g_autoptr(CroftProject) project = folder != NULL ? croft_project_open(folder, error) : NULL;
    GVariant *sandbox = project != NULL ? get_sandbox(call, error) : NULL;

    if (sandbox == NULL)
        return FALSE;

    const char *id = croft_members_text(&call->read, sandbox, "id");
    const char *name = croft_members_text(&call->read, sandbox, "name");
    const char *cwd = make_destination(call, id, folder, error);
    GVariant *job = cwd != NULL && croft_project_upload(project, id, cwd, error)
                        ? start_agent(call, id, cwd, error)
                        : NULL;

    if (job == NULL) {
        undo(call, id, cwd);
        return FALSE;
    }

    g_autofree char *attach = g_strdup_printf("croft prompt %s --attach", name);
    g_autofree char *more = g_strdup_printf("croft prompt %s --with-login --continue TEXT", name);
    croft_mcp_copy(call, job, "pid provider", &result);
    croft_mcp_copy(call, sandbox, "isolated", &result);
    g_variant_dict_insert(&result, "sandbox", "s", name);
    g_variant_dict_insert(&result, "cwd", "s", cwd);
    g_variant_dict_insert(&result, "attach", "s", attach);
    g_variant_dict_insert(&result, "continue", "s", more);
    g_variant_dict_insert_value(&result, "leftOut", croft_project_list_left_out(project));
    return croft_mcp_return(call, &result);
}

/* clang-format off */
const CroftMcpTool croft_mcp_local_tools[] = {
    {"handoff_session", "Hand the work to a sandbox",
     "Copies the working folder, without .env files and what git ignores, into a sandbox and "
     "starts a coding agent there, which carries on after this session has ended. Follow it with "
     "read_job. A new sandbox is isolated, and the agent gets only its own saved login.",
     CROFT_MCP_DESTRUCTIVE | CROFT_MCP_OPEN_WORLD, CROFT_MCP_NEEDS_EXEC,
     hand_off, CROFT_MCP_PARAMETERS(
         {"prompt", CROFT_MCP_STRING, "The task, what is done and what is left. The agent knows "
                                      "nothing else of this conversation", TRUE},
         {"folder", CROFT_MCP_STRING, "A folder inside the working one. Default: all of that"},
         {"provider", CROFT_MCP_STRING, "The agent, such as codex. Default: " PROVIDER},
         {"sandbox", CROFT_MCP_STRING, "One without that folder. Default: a new one"},
         {"image", CROFT_MCP_STRING, "For a new sandbox. Default: " IMAGE},
         {"secrets", CROFT_MCP_STRINGS, "The user's secrets to grant a new sandbox"})},
    {NULL},
};
/* clang-format on */
