/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * E2B has two servers, and so two sites here: its control plane, and envd, the daemon in its
 * guests. A request for envd names its sandbox in a header, or in its host name.
 */
#include "gateway/e2b/routes.h"

#include <glib/gi18n.h>

#include "gateway/e2b/envelope.h"
#include "gateway/e2b/guest-access.h"
#include "gateway/e2b/handlers.h"
#include "gateway/e2b/options.h"
#include "gateway/e2b/stream.h"
#include "gateway/server/auth.h"

#define CONTENT "/volumecontent/"
#define PROCESS "/process.Process/"
#define FILESYSTEM "/filesystem.Filesystem/"

typedef enum {
    JSON,
    SIGNED, /* with a token in the URL, in place of a key */
    STREAM, /* one frame, and an answer of frames */
    BYTES,  /* from here on, the handler takes the body as it comes */
    SIGNED_BYTES,
    STREAM_BYTES,
} Body;

static gboolean unsupported(CroftE2bCall *call, GError **error);
static gboolean signed_download(CroftE2bCall *call, GError **error);
static gboolean signed_upload(CroftE2bCall *call, GError **error);

/* clang-format off */
#define CONTROL_ROUTES(X)                                                                          \
    X("POST", "/v2/sandboxes", JSON, croft_e2b_create)                                             \
    X("POST", "/sandboxes", JSON, croft_e2b_create)                                                \
    X("GET", "/v2/sandboxes", JSON, croft_e2b_list)                                                \
    X("GET", "/sandboxes", JSON, croft_e2b_list)                                                   \
    X("GET", "/sandboxes/metrics", JSON, croft_e2b_list_metrics)                                   \
    X("GET", "/sandboxes/*", JSON, croft_e2b_get_info)                                             \
    X("DELETE", "/sandboxes/*", JSON, croft_e2b_kill)                                              \
    X("POST", "/v2/sandboxes/*/connect", JSON, croft_e2b_connect)                                  \
    X("POST", "/sandboxes/*/connect", JSON, croft_e2b_connect)                                     \
    X("POST", "/sandboxes/*/resume", JSON, croft_e2b_connect)                                      \
    X("POST", "/sandboxes/*/timeout", JSON, croft_e2b_set_timeout)                                 \
    X("POST", "/sandboxes/*/refreshes", JSON, croft_e2b_refresh)                                   \
    X("PUT", "/sandboxes/*/paused-retention", JSON, croft_e2b_set_retention)                       \
    X("POST", "/sandboxes/*/pause", JSON, croft_e2b_pause)                                         \
    X("POST", "/sandboxes/*/fork", JSON, croft_e2b_fork)                                           \
    X("PUT", "/sandboxes/*/network", JSON, croft_e2b_set_network)                                  \
    X("GET", "/sandboxes/*/metrics", JSON, croft_e2b_get_metrics)                                  \
    X("GET", "/sandboxes/*/logs", JSON, croft_e2b_get_logs)                                        \
    X("POST", "/sandboxes/*/snapshots", JSON, croft_e2b_snapshot)                                  \
    X("GET", "/snapshots", JSON, croft_e2b_list_snapshots)                                         \
    X("POST", "/v3/templates", JSON, croft_e2b_request_build)                                      \
    X("GET", "/v2/templates", JSON, croft_e2b_get_templates)                                       \
    X("GET", "/templates", JSON, croft_e2b_get_templates)                                          \
    X("GET", "/templates/aliases/*", JSON, croft_e2b_get_alias)                                    \
    X("POST", "/templates/tags", JSON, croft_e2b_assign_tags)                                      \
    X("DELETE", "/templates/tags", JSON, croft_e2b_remove_tags)                                    \
    X("GET", "/v2/templates/*", JSON, croft_e2b_get_template)                                      \
    X("PATCH", "/v2/templates/*", JSON, croft_e2b_update_template)                                 \
    X("DELETE", "/templates/*", JSON, croft_e2b_delete_template)                                   \
    X("GET", "/templates/*/tags", JSON, croft_e2b_get_tags)                                        \
    X("GET", "/templates/*/files/*", JSON, croft_e2b_get_upload_link)                              \
    X("GET", "/templates/*/builds", JSON, croft_e2b_get_builds)                                    \
    X("POST", "/v2/templates/*/builds/*", JSON, croft_e2b_start_build)                             \
    X("GET", "/templates/*/builds/*/status", JSON, croft_e2b_get_build_status)                     \
    X("PUT", CROFT_E2B_UPLOAD_PATH, SIGNED_BYTES, croft_e2b_upload_files)                          \
    X("POST", "/volumes", JSON, croft_e2b_create_volume)                                           \
    X("GET", "/volumes", JSON, croft_e2b_list_volumes)                                             \
    X("GET", "/volumes/*", JSON, croft_e2b_get_volume)                                             \
    X("DELETE", "/volumes/*", JSON, croft_e2b_delete_volume)                                       \
    X("GET", CONTENT "*/path", JSON, croft_e2b_volume_stat)                                        \
    X("PATCH", CONTENT "*/path", JSON, croft_e2b_volume_change)                                    \
    X("DELETE", CONTENT "*/path", JSON, croft_e2b_volume_remove)                                   \
    X("GET", CONTENT "*/dir", JSON, croft_e2b_volume_list_dir)                                     \
    X("POST", CONTENT "*/dir", JSON, croft_e2b_volume_make_dir)                                    \
    X("GET", CONTENT "*/file", JSON, croft_e2b_volume_read)                                        \
    X("PUT", CONTENT "*/file", BYTES, croft_e2b_volume_write)                                      \
    X("GET", "/files", SIGNED, signed_download)                                                    \
    X("POST", "/files", SIGNED_BYTES, signed_upload)                                               \
    X("*", "/**", BYTES, unsupported)

#define GUEST_ROUTES(X)                                                                            \
    X("POST", PROCESS "Start", STREAM, croft_e2b_process_start)                                    \
    X("POST", PROCESS "Connect", STREAM, croft_e2b_process_connect)                                \
    X("POST", PROCESS "List", JSON, croft_e2b_process_list)                                        \
    X("POST", PROCESS "Update", JSON, croft_e2b_process_update)                                    \
    X("POST", PROCESS "SendInput", JSON, croft_e2b_process_send_input)                             \
    X("POST", PROCESS "StreamInput", STREAM_BYTES, croft_e2b_process_stream_input)                 \
    X("POST", PROCESS "CloseStdin", JSON, croft_e2b_process_close_stdin)                           \
    X("POST", PROCESS "SendSignal", JSON, croft_e2b_process_send_signal)                           \
    X("POST", FILESYSTEM "Stat", JSON, croft_e2b_stat)                                             \
    X("POST", FILESYSTEM "MakeDir", JSON, croft_e2b_make_dir)                                      \
    X("POST", FILESYSTEM "Move", JSON, croft_e2b_move)                                             \
    X("POST", FILESYSTEM "ListDir", JSON, croft_e2b_list_dir)                                      \
    X("POST", FILESYSTEM "Remove", JSON, croft_e2b_remove)                                         \
    X("POST", FILESYSTEM "WatchDir", STREAM, croft_e2b_watch_dir)                                  \
    X("POST", FILESYSTEM "CreateWatcher", JSON, croft_e2b_create_watcher)                          \
    X("POST", FILESYSTEM "GetWatcherEvents", JSON, croft_e2b_get_watcher_events)                   \
    X("POST", FILESYSTEM "RemoveWatcher", JSON, croft_e2b_remove_watcher)                          \
    X("GET", "/files", JSON, croft_e2b_download)                                                   \
    X("POST", "/files", BYTES, croft_e2b_upload)                                                   \
    X("GET", "/health", JSON, croft_e2b_get_health)                                                \
    X("*", "/**", BYTES, unsupported)
/* clang-format on */

typedef struct {
    Body body;
    CroftE2bFunc handle;
} Handler;

static gboolean serve_control(CroftHttpRequest *request, GError **error);
static gboolean serve_guest(CroftHttpRequest *request, GError **error);

#define CONTROL_ROUTE(method, pattern, body, handle)                                               \
    {method,                                                                                       \
     pattern,                                                                                      \
     NULL,                                                                                         \
     serve_control,                                                                                \
     .takes_bytes = (body) >= BYTES,                                                               \
     .keyless = (body) == SIGNED || (body) == SIGNED_BYTES},
#define GUEST_ROUTE(method, pattern, body, handle)                                                 \
    {method, pattern, NULL, serve_guest, .takes_bytes = (body) >= BYTES},
#define HANDLER(method, pattern, body, handle) {body, handle},

static const CroftHttpRoute control_routes[] = {CONTROL_ROUTES(CONTROL_ROUTE){NULL}};
static const CroftHttpRoute guest_routes[] = {GUEST_ROUTES(GUEST_ROUTE){NULL}};
static const Handler control_handlers[] = {CONTROL_ROUTES(HANDLER)};
static const Handler guest_handlers[] = {GUEST_ROUTES(HANDLER)};

static const char *path_of(const CroftHttpRequest *request)
{
    return g_uri_get_path(soup_server_message_get_uri(request->message));
}

static gboolean unsupported(CroftE2bCall *call, GError **error)
{
    g_autofree char *path = croft_quote(path_of(call->request));
    g_autofree char *route =
        g_strconcat(soup_server_message_get_method(call->request->message), " ", path, NULL);

    return croft_e2b_fail_unsupported(error, route,
                                      _("Croft's docs/e2b.md says what to use instead"));
}

/* The signature is all that counts, so a page of any origin may use it. */
static gboolean use_signature(CroftE2bCall *call, const char *operation, GError **error)
{
    croft_http_request_set_header(call->request, "Access-Control-Allow-Origin", "*");
    return croft_e2b_use_signature(call, operation, error);
}

static gboolean signed_download(CroftE2bCall *call, GError **error)
{
    return use_signature(call, "read", error) && croft_e2b_download(call, error);
}

static gboolean signed_upload(CroftE2bCall *call, GError **error)
{
    return use_signature(call, "write", error) && croft_e2b_upload(call, error);
}

static gboolean check_codec(const CroftHttpRequest *request, GError **error)
{
    const char *type = croft_http_request_header(request, "Content-Type");
    const char *coding = croft_http_request_header(request, "Content-Encoding");

    if (type != NULL && (strstr(type, "proto") != NULL || strstr(type, "grpc") != NULL))
        return croft_e2b_fail_unsupported(error, _("binary protobuf"), _("use the JSON codec"));
    if (coding != NULL && g_ascii_strcasecmp(coding, "identity") != 0)
        return croft_e2b_fail_unsupported(error, _("compressed calls"), _("send plain JSON"));
    return TRUE;
}

static gboolean read_body(CroftE2bCall *call, Body kind, GError **error)
{
    const char *text = call->request->body->str;
    gsize length = call->request->body->len;

    if (kind == BYTES || kind == SIGNED_BYTES)
        return TRUE;
    if (!check_codec(call->request, error) ||
        (kind == STREAM && !croft_envelope_read(text, length, &text, &length, error)))
        return FALSE;
    if (length == 0)
        return TRUE;
    call->body = croft_members_hold(&call->read, croft_e2b_parse_message(text, length, error));
    return call->body != NULL;
}

static gboolean serve(CroftHttpRequest *request, const Handler *handler, GError **error)
{
    CroftE2bCall *call =
        croft_http_request_set_state(request, g_new0(CroftE2bCall, 1), croft_e2b_call_free);

    call->request = request;
    call->query = croft_e2b_parse_query(
        g_uri_get_query(soup_server_message_get_uri(request->message)), error);
    return call->query != NULL && read_body(call, handler->body, error) &&
           croft_e2b_check_options(call, handler->handle, error) && handler->handle(call, error);
}

static gboolean serve_control(CroftHttpRequest *request, GError **error)
{
    return serve(request, &control_handlers[request->route - control_routes], error);
}

static gboolean name_sandbox(CroftHttpRequest *request, GError **error)
{
    if (!croft_e2b_is_for_port(request, CROFT_E2B_ENVD_PORT))
        return croft_e2b_fail_unsupported(error, _("other ports at this URL"), _("use getHost()"));
    return croft_e2b_name_sandbox(request, error);
}

static gboolean serve_guest(CroftHttpRequest *request, GError **error)
{
    const Handler *handler = &guest_handlers[request->route - guest_routes];

    if (name_sandbox(request, error) && serve(request, handler, error))
        return TRUE;
    if (handler->body != STREAM && handler->body != STREAM_BYTES)
        return FALSE;

    /* The SDK reads a stream's error only from the last frame, and only after a 200. */
    g_autoptr(GError) failure = g_steal_pointer(error);
    if (handler->body == STREAM_BYTES) {
        croft_e2b_stream_refuse(request, failure);
        return TRUE;
    }

    g_autoptr(GString) frame = g_string_new(NULL);
    croft_e2b_stream_append_failure(request, frame, failure);
    croft_http_request_reply_bytes(request, SOUP_STATUS_OK, CROFT_E2B_STREAM_TYPE, frame->str,
                                   frame->len);
    return TRUE;
}

static gboolean is_rpc(const char *path)
{
    return g_str_has_prefix(path, PROCESS) || g_str_has_prefix(path, FILESYSTEM);
}

static gboolean matches_guest(CroftHttpRequest *request, const char *path)
{
    return (croft_e2b_names_sandbox(request) || is_rpc(path) || g_str_equal(path, "/files")) &&
           !croft_e2b_is_signed(request);
}

/* Without the header, /sandboxes is more likely a mistake for /api/v1/sandboxes. */
static gboolean matches_control(CroftHttpRequest *request, const char *path)
{
    if (g_str_equal(path, CROFT_E2B_UPLOAD_PATH) || g_str_has_prefix(path, CONTENT) ||
        croft_e2b_is_signed(request))
        return TRUE;
    return croft_http_request_header(request, "X-API-KEY") != NULL &&
           !matches_guest(request, path) && !g_str_has_prefix(path, "/api/") &&
           !g_str_has_prefix(path, "/mcp");
}

static char *find_control_key(CroftHttpRequest *request)
{
    return g_str_has_prefix(path_of(request), CONTENT) ? croft_auth_find_bearer(request)
                                                       : croft_e2b_find_key(request);
}

static GVariant *describe_content_error(const GError *error, guint *status)
{
    gboolean is_unsupported = g_error_matches(error, CROFT_ERROR, CROFT_E2B_ERROR_UNSUPPORTED);

    if (is_unsupported)
        *status = SOUP_STATUS_NOT_IMPLEMENTED;
    return g_variant_new_parsed("{'code': %s, 'message': %s}",
                                is_unsupported ? "unimplemented" : croft_error_info(error)->code,
                                error->message);
}

static GVariant *describe_control_error(CroftHttpRequest *request, const GError *error,
                                        guint *status, SoupMessageHeaders *headers)
{
    if (g_str_has_prefix(path_of(request), CONTENT))
        return describe_content_error(error, status);
    /* The SDK repeats a call after a 502, and takes a 409 for "paused already". */
    if (*status == SOUP_STATUS_BAD_GATEWAY && !croft_e2b_is_signed(request))
        *status = SOUP_STATUS_INTERNAL_SERVER_ERROR;
    if (g_error_matches(error, CROFT_ERROR, CROFT_ERROR_WRONG_STATE))
        *status = SOUP_STATUS_BAD_REQUEST;
    return croft_e2b_describe_guest_error(request, error, status, headers);
}

static GVariant *describe_envd_error(CroftHttpRequest *request, const GError *error, guint *status,
                                     SoupMessageHeaders *headers)
{
    return is_rpc(path_of(request))
               ? croft_e2b_connect_error(error, status)
               : croft_e2b_describe_guest_error(request, error, status, headers);
}

const CroftSite croft_e2b_control_site = {matches_control, control_routes,
                                          .find_key = find_control_key,
                                          .describe_error = describe_control_error};
const CroftSite croft_e2b_guest_site = {matches_guest, guest_routes, .find_key = croft_e2b_find_key,
                                        .describe_error = describe_envd_error};
