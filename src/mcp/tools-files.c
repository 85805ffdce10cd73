/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tools for a sandbox's files. */
#include <glib/gi18n.h>

#include "mcp/image.h"
#include "mcp/text.h"
#include "mcp/tool.h"

#define FILES "/sandboxes/*/files"
#define FILE_MAX (8 * 1024 * 1024)
#define DEPTH_MAX 8
#define EDIT_ATTEMPTS_MAX 40
#define EDIT_PAUSE_MAX (200 * G_TIME_SPAN_MILLISECOND)

static GString *fetch(CroftMcpCall *call, GError **error)
{
    g_autofree char *query = croft_mcp_query(call, "path user");

    return croft_mcp_fetch(call, (CroftMcpRequest){"GET", FILES, .query = query}, FILE_MAX, error);
}

/* @version may be NULL. */
static GVariant *store(CroftMcpCall *call, const char *bytes, gsize size, const char *version,
                       GError **error)
{
    g_autofree char *given = croft_mcp_query(call, "path user mode");
    g_autofree char *escaped = version != NULL ? g_uri_escape_string(version, NULL, FALSE) : NULL;
    g_autofree char *query = g_strjoin("&ifVersion=", given, escaped, NULL);
    g_autoptr(GBytes) body = g_bytes_new(bytes, size);

    return croft_mcp_request_json(
        call, (CroftMcpRequest){"PUT", FILES, .query = query, .body = body}, NULL, error);
}

static gboolean read_file(CroftMcpCall *call, GError **error)
{
    g_autoptr(GString) file = fetch(call, error);

    if (file == NULL)
        return FALSE;

    const char *type = croft_mcp_image_type(file->str, file->len);
    if (type != NULL && file->len <= CROFT_MCP_IMAGE_MAX)
        return croft_mcp_return_image(call, type, file->str, file->len);
    if (memchr(file->str, '\0', MIN(file->len, CROFT_MCP_TEXT_MAX)) != NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The file is neither text nor an image of up to %d MiB: look at it "
                            "with a command"),
                          CROFT_MCP_IMAGE_MAX >> 20);

    gint64 first = croft_mcp_integer(call, "startLine", 1);
    CroftMcpLines lines = croft_mcp_text_lines(
        file, first, croft_mcp_integer(call, "lines", G_MAXINT32), CROFT_MCP_TEXT_MAX);
    g_autofree char *shown =
        croft_mcp_text_fit(file->str + lines.start, lines.end - lines.start, CROFT_MCP_TEXT_MAX);
    g_autoptr(GString) text = g_string_new(shown);
    long long next = first + lines.count;

    if (lines.end < file->len && file->str[lines.end - 1] != '\n')
        g_string_append_printf(text, _("\n[This line is cut. The next is startLine %lld]"), next);
    else if (lines.end < file->len)
        g_string_append_printf(text, _("[There is more: go on with startLine %lld]"), next);
    else if (file->len > FILE_MAX)
        g_string_append_printf(text, _("\n[Only a file's first %d MiB are read: use a command]"),
                               FILE_MAX >> 20);
    else if (lines.count == 0)
        g_string_append(text, file->len == 0 ? _("[The file is empty]")
                                             : _("[The file ends before that line]"));
    return croft_mcp_return_text(call, text->str);
}

static gboolean write_file(CroftMcpCall *call, GError **error)
{
    const char *content = croft_mcp_text(call, "content");

    return croft_mcp_return_members(call, store(call, content, strlen(content), NULL, error),
                                    "ok size");
}

static gboolean edit_version(CroftMcpCall *call, const char *version, GError **error)
{
    g_auto(GVariantDict) result = G_VARIANT_DICT_INIT(NULL);
    g_autoptr(GString) file = fetch(call, error);

    if (file == NULL)
        return FALSE;
    if (file->len > FILE_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                          _("The file has more than %d MiB: use a command such as sed"),
                          FILE_MAX >> 20);

    gsize count = croft_mcp_text_replace(
        file, croft_mcp_text(call, "oldText"), croft_mcp_text(call, "newText"),
        croft_mcp_flag(call, "replaceAll", FALSE), FILE_MAX, error);
    g_variant_dict_insert(&result, "replacements", "t", (guint64)count);
    return count > 0 && store(call, file->str, file->len, version, error) != NULL &&
           croft_mcp_return(call, &result);
}

/* If another writer comes between the reading and the writing, the edit is made on top of theirs.
 */
static gboolean edit_file(CroftMcpCall *call, GError **error)
{
    g_autofree char *query = croft_mcp_query(call, "path user");
    CroftMcpRequest request = {"GET", FILES "/stat", .query = query};

    for (int attempt = 1;; attempt++) {
        GVariant *entry = croft_mcp_request_json(call, request, NULL, error);
        const char *version = croft_members_text(&call->read, entry, "version");
        g_autoptr(GError) cause = NULL;

        if (entry == NULL)
            return FALSE;
        if (edit_version(call, version, &cause))
            return TRUE;
        if (version == NULL || attempt == EDIT_ATTEMPTS_MAX ||
            !g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_WRONG_STATE)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return FALSE;
        }
        g_usleep(g_random_int_range(0, EDIT_PAUSE_MAX));
    }
}

static gboolean list_files(CroftMcpCall *call, GError **error)
{
    g_autofree char *given = croft_mcp_query(call, "path depth user");
    g_autofree char *query =
        g_strconcat(croft_mcp_text(call, "path") == NULL ? "path=.&" : "", given, NULL);
    CroftMcpRequest request = {"GET", FILES "/list", .query = query};

    return croft_mcp_return_list(call, croft_mcp_request_json(call, request, NULL, error),
                                 "entries", "path type size target");
}

static gboolean move_file(CroftMcpCall *call, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    CroftMcpRequest request = {"POST", FILES "/move"};

    croft_mcp_copy(call, call->arguments, "path to user", &fields);
    return croft_mcp_return_members(call, croft_mcp_request_json(call, request, &fields, error),
                                    "path type");
}

static gboolean delete_file(CroftMcpCall *call, GError **error)
{
    g_autofree char *query = croft_mcp_query(call, "path recursive user");
    CroftMcpRequest request = {"DELETE", FILES, .query = query};

    return croft_mcp_return_members(call, croft_mcp_request_json(call, request, NULL, error), "ok");
}

/* clang-format off */
#define PATH {"path", CROFT_MCP_STRING, "Absolute, or from the sandbox's cwd", TRUE}

const CroftMcpTool croft_mcp_file_tools[] = {
    {"read_file", "Read a file",
     "Returns lines of a text file in a sandbox, as many as fit, or shows a PNG, JPEG, GIF or "
     "WebP image.",
     CROFT_MCP_READ_ONLY, CROFT_MCP_NEEDS_EXEC, read_file, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX, PATH,
         {"startLine", CROFT_MCP_INTEGER, "Default: 1, the first", FALSE, 1, G_MAXINT32},
         {"lines", CROFT_MCP_INTEGER, "How many at most", FALSE, 1, G_MAXINT32}, CROFT_MCP_USER)},
    {"write_file", "Write a file",
     "Makes or replaces a text file in a sandbox, and the folders that it needs.",
     CROFT_MCP_DESTRUCTIVE | CROFT_MCP_IDEMPOTENT, CROFT_MCP_NEEDS_EXEC,
     write_file, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX, PATH, {"content", CROFT_MCP_STRING, "All of it", TRUE},
         {"mode", CROFT_MCP_STRING, "In octal, such as 755. Default: as it was, or 644"},
         CROFT_MCP_USER)},
    {"edit_file", "Edit a file",
     "Replaces an exact piece of a file's text, which must occur only once unless replaceAll is "
     "set.",
     CROFT_MCP_DESTRUCTIVE, CROFT_MCP_NEEDS_EXEC, edit_file, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX, PATH,
         {"oldText", CROFT_MCP_STRING, "As it is in the file, with its indentation", TRUE},
         {"newText", CROFT_MCP_STRING, "What takes its place", TRUE},
         {"replaceAll", CROFT_MCP_BOOLEAN, "Replace every occurrence"}, CROFT_MCP_USER)},
    {"list_files", "List files",
     "Lists a folder in a sandbox. \"omitted\" counts the entries that did not fit.",
     CROFT_MCP_READ_ONLY, CROFT_MCP_NEEDS_EXEC, list_files, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX, {"path", CROFT_MCP_STRING, "The folder. Default: the sandbox's cwd"},
         {"depth", CROFT_MCP_INTEGER, "How many levels. Default: 1", FALSE, 1, DEPTH_MAX},
         CROFT_MCP_USER)},
    {"move_file", "Move a file", "Moves or renames a file or a folder, over any file that is there.",
     CROFT_MCP_DESTRUCTIVE, CROFT_MCP_NEEDS_EXEC, move_file, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX, PATH, {"to", CROFT_MCP_STRING, "Its whole new path", TRUE},
         CROFT_MCP_USER)},
    {"delete_file", "Delete a file", "Deletes a file or a folder in a sandbox.",
     CROFT_MCP_DESTRUCTIVE | CROFT_MCP_IDEMPOTENT, CROFT_MCP_NEEDS_EXEC,
     delete_file, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX, PATH,
         {"recursive", CROFT_MCP_BOOLEAN, "Needed for a folder that is not empty"},
         CROFT_MCP_USER)},
    {NULL},
};
/* clang-format on */
