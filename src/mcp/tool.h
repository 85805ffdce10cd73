/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A tool's description, which gives both its schema and its validation, and one call of a tool. */
#pragma once

#include "common/members.h"
#include "mcp/progress.h"

/* Of the text in one result: some 8,000 tokens. */
#define CROFT_MCP_TEXT_MAX (24 * 1024)
/* Clients commonly give up on a call after a minute. */
#define CROFT_MCP_RUN_SECONDS 50
#define CROFT_MCP_RUN_SECONDS_MAX 3600

typedef enum {
    CROFT_MCP_STRING,
    CROFT_MCP_INTEGER,
    CROFT_MCP_BOOLEAN,
    CROFT_MCP_STRINGS,
    CROFT_MCP_MAP,
} CroftMcpType;

typedef struct {
    const char *name;
    CroftMcpType type;
    const char *description;
    gboolean required;
    gint64 min, max; /* of an integer */
} CroftMcpParameter;

typedef enum {
    CROFT_MCP_READ_ONLY = 1 << 0,
    CROFT_MCP_DESTRUCTIVE = 1 << 1,
    CROFT_MCP_IDEMPOTENT = 1 << 2,
    CROFT_MCP_OPEN_WORLD = 1 << 3,
} CroftMcpHints;

/* What the caller and the host must have for a tool to be offered. croft-machined enforces it. */
typedef enum {
    CROFT_MCP_NEEDS_EXEC = 1 << 0,
    CROFT_MCP_NEEDS_MANAGE = 1 << 1,
    CROFT_MCP_NEEDS_MANAGE_OR_GUEST = 1 << 2, /* any sandbox may do this to itself */
    CROFT_MCP_NEEDS_PORTS = 1 << 3,
    CROFT_MCP_NEEDS_UNRESTRICTED = 1 << 4, /* rights beyond one sandbox */
    CROFT_MCP_NEEDS_BUILDER = 1 << 5,
    CROFT_MCP_NEEDS_INTERPRETER = 1 << 6,
    CROFT_MCP_NEEDS_DESKTOP = 1 << 7,
    CROFT_MCP_NEEDS_EDGE = 1 << 8,
    CROFT_MCP_NEEDS_CREATE = CROFT_MCP_NEEDS_MANAGE | CROFT_MCP_NEEDS_UNRESTRICTED,
} CroftMcpNeeds;

typedef struct {
    const CroftMcpHost *host;
    const CroftMcpTool *tool;
    CroftMembers read;   /* holds every variant that the functions below return */
    GVariant *arguments; /* a{sv}, checked */
    CroftMcpProgress *progress;
    GVariant *result;
} CroftMcpCall;

/* A table of them ends with one that has no name; so does a list of parameters. */
struct CroftMcpTool {
    const char *name;
    const char *title;
    const char *description;
    CroftMcpHints hints;
    CroftMcpNeeds needs;
    gboolean (*run)(CroftMcpCall *call, GError **error);
    const CroftMcpParameter *parameters;
    /* For the functions that serve several tools. */
    const char *method, *pattern;
};

#define CROFT_MCP_PARAMETERS(...) ((const CroftMcpParameter[]){__VA_ARGS__, {NULL}})
/* clang-format off */
#define CROFT_MCP_SANDBOX {"sandbox", CROFT_MCP_STRING, "The sandbox's name or id", TRUE}
#define CROFT_MCP_CURSOR {"cursor", CROFT_MCP_STRING, "The \"next\" of the page before"}
#define CROFT_MCP_USER {"user", CROFT_MCP_STRING, "The guest's user, such as root. Default: the image's"}
/* clang-format on */

extern const CroftMcpTool croft_mcp_sandbox_tools[], croft_mcp_snapshot_tools[],
    croft_mcp_port_tools[], croft_mcp_image_tools[], croft_mcp_command_tools[],
    croft_mcp_code_tools[], croft_mcp_file_tools[], croft_mcp_volume_tools[],
    croft_mcp_desktop_tools[];

/* Both are floating. The second is a CallToolResult, also if the tool fails. */
GVariant *croft_mcp_tool_describe(const CroftMcpTool *tool);
GVariant *croft_mcp_tool_call(const CroftMcpTool *tool, const CroftMcpHost *host,
                              GVariant *arguments, GVariant *progress_token);

/* Arguments. An absent text is NULL. */
const char *croft_mcp_text(CroftMcpCall *call, const char *name);
gint64 croft_mcp_integer(CroftMcpCall *call, const char *name, gint64 fallback);
gboolean croft_mcp_flag(CroftMcpCall *call, const char *name, gboolean fallback);

/* Copies the members that @names lists, as "a b", where they are present. */
void croft_mcp_copy(CroftMcpCall *call, GVariant *object, const char *names, GVariantDict *to);
/* The same from the arguments to a new query. */
char *croft_mcp_query(CroftMcpCall *call, const char *names);

/* Makes a REST request. If it has no first name, the argument "sandbox" is used. */
CROFT_MUST_USE gboolean croft_mcp_exchange(CroftMcpCall *call, CroftMcpRequest request,
                                           CroftMcpSink sink, gpointer data, GError **error);
/* The first @max bytes of the answer, and one more if there is any. */
GString *croft_mcp_fetch(CroftMcpCall *call, CroftMcpRequest request, gsize max, GError **error);
/* JSON in, JSON out. @fields may be NULL, and is left empty. */
GVariant *croft_mcp_request_json(CroftMcpCall *call, CroftMcpRequest request, GVariantDict *fields,
                                 GError **error);

/* These set the result, and return TRUE. The first gives @object as JSON, and leaves it empty. */
gboolean croft_mcp_return(CroftMcpCall *call, GVariantDict *object);
gboolean croft_mcp_return_text(CroftMcpCall *call, const char *text);
gboolean croft_mcp_return_failure(CroftMcpCall *call, const char *message, CroftError code);
gboolean croft_mcp_return_image(CroftMcpCall *call, const char *type, const void *bytes,
                                gsize size);
/* @images are from croft_mcp_image_new(). */
gboolean croft_mcp_return_text_and_images(CroftMcpCall *call, const char *text, GPtrArray *images);
/* These two pass on the members in @names. They return FALSE for a NULL @answer. */
gboolean croft_mcp_return_members(CroftMcpCall *call, GVariant *answer, const char *names);
/* Of each item of the answer's @list, as far as there is room; the rest is counted. */
gboolean croft_mcp_return_list(CroftMcpCall *call, GVariant *answer, const char *list,
                               const char *names);

/* tools-sandboxes.c: makes one from the host's defaults and @fields, which is left empty. */
GVariant *croft_mcp_create(CroftMcpCall *call, GVariantDict *fields, GError **error);

/* tools-commands.c: runs the exec request in @fields. The caller frees both outputs. */
GVariant *croft_mcp_exec(CroftMcpCall *call, GVariantDict *fields, GBytes **out, GBytes **err,
                         GError **error);
