/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/http.h"

#include <glib/gi18n.h>
#include <poll.h>
#include <unistd.h>

#include "client/active-endpoint.h"
#include "client/connect.h"
#include "common/file.h"
#include "common/json.h"
#include "common/names.h"
#include "common/socket.h"

#define LINE_MAX_BYTES (64 * 1024)
#define ANSWER_VALUES_MAX (4 * 1024 * 1024)
#define HEADERS_MAX 256
#define WEBSOCKET_KEY_BYTES 16
#define LIST_PAGES_MAX 1000

enum {
    STATUS_SWITCHING = 101,
    STATUS_FIRST_FAILURE = 300,
    STATUS_UNAUTHORIZED = 401,
    STATUS_BAD_GATEWAY = 502,
    STATUS_GATEWAY_TIMEOUT = 504,
};

struct CroftHttp {
    int socket;
    int timeout_seconds;
    const volatile sig_atomic_t *give_up;
    gboolean sends_chunks;

    guint status;
    GByteArray *input;
    gsize input_used;
    gboolean reads_chunks;
    guint64 left; /* of the body, or of its chunk */
    gboolean ended;
};

void croft_query_add(GString *query, const char *name, const char *value)
{
    if (value == NULL)
        return;
    g_string_append_printf(query, "%s%s=", query->len > 0 ? "&" : "", name);
    g_string_append_uri_escaped(query, value, NULL, FALSE);
}

static gboolean append_url(GString *head, const CroftTarget *target, GError **error)
{
    const char *name = target->name;

    g_string_append_printf(head, "/api/v1/%s", target->collection);
    if (name != NULL) {
        /* A URL cannot carry these: they would lead to the collection or its parent. */
        if (*name == '\0' || g_str_equal(name, ".") || g_str_equal(name, ".."))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" is not a name"), name);
        g_string_append_c(head, '/');
        g_string_append_uri_escaped(head, name, NULL, FALSE);
    }
    if (target->rest != NULL)
        g_string_append_printf(head, "/%s", target->rest);
    if (target->query != NULL && target->query->len > 0)
        g_string_append_printf(head, "?%s", target->query->str);
    return TRUE;
}

static gboolean fail_disconnected(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED,
                      _("The answer was cut off: the sandbox or the gateway may have stopped"));
}

static gboolean fail_malformed(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERNAL, _("The gateway's answer cannot be understood"));
}

static gboolean read_more(CroftHttp *http, GError **error)
{
    if (http->input_used > 0)
        g_byte_array_remove_range(http->input, 0, http->input_used);
    http->input_used = 0;
    if (http->give_up != NULL && *http->give_up)
        return fail_disconnected(error);
    if (poll(&(struct pollfd){http->socket, POLLIN}, 1,
             http->timeout_seconds > 0 ? http->timeout_seconds * 1000 : -1) == 0)
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("Croft has sent nothing for %d seconds: try again"),
                          http->timeout_seconds);
    return croft_socket_fill(http->socket, http->input) || fail_disconnected(error);
}

/* Without its ending, and good until the next read. */
static const char *read_line(CroftHttp *http, GError **error)
{
    for (;;) {
        char *line = (char *)http->input->data + http->input_used;
        gsize held = http->input->len - http->input_used;
        char *end = memmem(line, held, "\r\n", 2);

        if (end != NULL) {
            *end = '\0';
            http->input_used += end + 2 - line;
            return line;
        }
        if (held > LINE_MAX_BYTES ? !fail_malformed(error) : !read_more(http, error))
            return NULL;
    }
}

static const char *value_of(const char *line, const char *prefix)
{
    return g_ascii_strncasecmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : NULL;
}

/* For an answer that is not the gateway's own. */
static gboolean fail_status(guint status, GError **error)
{
    if (status >= STATUS_BAD_GATEWAY && status <= STATUS_GATEWAY_TIMEOUT)
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("A proxy cannot reach Croft's gateway (status %u): try again"), status);
    return croft_fail(
        error, status == STATUS_UNAUTHORIZED ? CROFT_ERROR_UNAUTHORIZED : CROFT_ERROR_INTERNAL,
        _("The server answered with status %u: check that the URL is Croft's API"), status);
}

static gboolean read_head(CroftHttp *http, GError **error)
{
    const char *line = read_line(http, error);
    const char *value;

    if (line == NULL)
        return FALSE;
    if ((value = value_of(line, "HTTP/1.1 ")) == NULL &&
        (value = value_of(line, "HTTP/1.0 ")) == NULL)
        return fail_malformed(error);

    http->status = g_ascii_strtoull(value, NULL, 10);
    for (int count = 0; (line = read_line(http, error)) != NULL && *line != '\0'; count++) {
        if (count == HEADERS_MAX)
            return fail_malformed(error);
        if ((value = value_of(line, "Content-Length:")) != NULL)
            http->left = g_ascii_strtoull(value, NULL, 10);
        else if (value_of(line, "Transfer-Encoding:") != NULL)
            http->reads_chunks = TRUE;
    }
    if (line == NULL || http->status < STATUS_FIRST_FAILURE)
        return line != NULL;

    g_autoptr(GVariant) object = croft_http_read_json(http, NULL);
    if (object == NULL || !g_variant_lookup(object, "code", "&s", NULL))
        return fail_status(http->status, error);
    return croft_http_fail_from_json(object, error);
}

static gboolean send_bytes(CroftHttp *http, const void *bytes, gsize size, GError **error)
{
    /* A response that comes before the request is complete is an error. */
    if (poll(&(struct pollfd){http->socket, POLLIN}, 1, 0) <= 0 &&
        croft_socket_send_all(http->socket, bytes, size, -1))
        return TRUE;
    return read_head(http, error) && fail_malformed(error);
}

static CroftHttp *begin(const CroftTarget *target, gint64 length, const char *headers,
                        gboolean upgrades, GError **error)
{
    const CroftEndpoint *endpoint = croft_active_endpoint_get(error);
    g_autoptr(GString) head = g_string_new(NULL);

    if (endpoint == NULL)
        return NULL;

    gboolean is_remote = endpoint->url != NULL;
    g_string_printf(head, "%s %s", target->method, is_remote ? endpoint->prefix : "");
    if (!append_url(head, target, error))
        return NULL;
    g_string_append_printf(head,
                           " HTTP/1.1\r\nHost: %s\r\nUser-Agent: croft/" PACKAGE_VERSION
                           "\r\nConnection: %s\r\n%s",
                           is_remote ? endpoint->authority : "croft",
                           upgrades ? "Upgrade" : "close", headers != NULL ? headers : "");
    if (is_remote)
        g_string_append_printf(head, "Authorization: Bearer %s\r\n", endpoint->key);
    if (length == CROFT_HTTP_CHUNKED)
        g_string_append(head, "Transfer-Encoding: chunked\r\n\r\n");
    else if (upgrades)
        g_string_append(head, "\r\n");
    else
        g_string_append_printf(head, "Content-Length: %" G_GINT64_FORMAT "\r\n\r\n", length);

    g_autoptr(CroftHttp) http = g_new0(CroftHttp, 1);
    http->input = g_byte_array_sized_new(1);
    http->sends_chunks = length == CROFT_HTTP_CHUNKED;
    http->timeout_seconds = target->timeout_seconds;
    http->give_up = target->give_up;
    http->socket = croft_connect(endpoint, upgrades || http->sends_chunks, error);
    if (http->socket < 0 || !send_bytes(http, head->str, head->len, error))
        return NULL;
    return g_steal_pointer(&http);
}

CroftHttp *croft_http_begin(const CroftTarget *target, gint64 length, const char *headers,
                            GError **error)
{
    return begin(target, length, headers, FALSE, error);
}

void croft_http_free(CroftHttp *http)
{
    croft_fd_clear(&http->socket);
    g_byte_array_unref(http->input);
    g_free(http);
}

gboolean croft_http_write(CroftHttp *http, const void *bytes, gsize size, GError **error)
{
    char line[24];

    if (size == 0)
        return TRUE;
    if (!http->sends_chunks)
        return send_bytes(http, bytes, size, error);
    g_snprintf(line, sizeof line, "%zx\r\n", (size_t)size);
    return send_bytes(http, line, strlen(line), error) && send_bytes(http, bytes, size, error) &&
           send_bytes(http, "\r\n", 2, error);
}

gboolean croft_http_finish(CroftHttp *http, GError **error)
{
    static const char last_chunk[] = "0\r\n\r\n";

    if (http->sends_chunks && !send_bytes(http, last_chunk, strlen(last_chunk), error))
        return FALSE;
    return read_head(http, error);
}

static gboolean read_chunk_size(CroftHttp *http, GError **error)
{
    const char *line;

    /* An empty line ends the chunk before. */
    while ((line = read_line(http, error)) != NULL && *line == '\0')
        continue;
    if (line == NULL)
        return FALSE;
    return g_ascii_string_to_unsigned(line, 16, 0, G_MAXINT64, &http->left, NULL) ||
           fail_malformed(error);
}

gssize croft_http_read(CroftHttp *http, const guint8 **bytes, GError **error)
{
    if (http->left == 0 && http->reads_chunks && !http->ended && !read_chunk_size(http, error))
        return -1;
    http->ended = http->left == 0;
    if (http->ended)
        return 0;
    while (http->input_used == http->input->len) {
        if (!read_more(http, error))
            return -1;
    }

    gsize size = MIN(http->input->len - http->input_used, http->left);
    *bytes = http->input->data + http->input_used;
    http->input_used += size;
    http->left -= size;
    return (gssize)size;
}

GVariant *croft_http_parse_object(const void *text, gsize length, GError **error)
{
    g_autoptr(GVariant) object = croft_json_parse(text, length, ANSWER_VALUES_MAX, NULL);

    if (object != NULL && g_variant_is_of_type(object, G_VARIANT_TYPE_VARDICT))
        return g_steal_pointer(&object);
    fail_malformed(error);
    return NULL;
}

GVariant *croft_http_read_json(CroftHttp *http, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const guint8 *bytes;
    gssize size;

    while ((size = croft_http_read(http, &bytes, error)) > 0 && text->len <= CROFT_JSON_BYTES_MAX)
        g_string_append_len(text, (const char *)bytes, size);
    return size >= 0 ? croft_http_parse_object(text->str, text->len, error) : NULL;
}

int croft_http_upgrade(const CroftTarget *target, CroftWebsocket *websocket, GError **error)
{
    guint8 key[WEBSOCKET_KEY_BYTES];

    croft_random_bytes(key, sizeof key);

    g_autofree char *key_text = g_base64_encode(key, sizeof key);
    g_autofree char *headers = g_strdup_printf(
        "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n", key_text);
    g_autoptr(CroftHttp) http = begin(target, 0, headers, TRUE, error);
    if (http == NULL || !croft_http_finish(http, error))
        return -1;
    if (http->status != STATUS_SWITCHING) {
        fail_status(http->status, error);
        return -1;
    }
    g_byte_array_append(websocket->input, http->input->data + http->input_used,
                        http->input->len - http->input_used);
    return g_steal_fd(&http->socket);
}

CroftHttp *croft_http_open(const CroftTarget *target, GError **error)
{
    g_autoptr(CroftHttp) http = croft_http_begin(target, 0, NULL, error);

    return http != NULL && croft_http_finish(http, error) ? g_steal_pointer(&http) : NULL;
}

GVariant *croft_http_call(const CroftTarget *target, GVariant *body, GError **error)
{
    g_autofree char *json = body != NULL ? croft_json_format(body) : g_strdup("");
    g_autoptr(CroftHttp) http =
        croft_http_begin(target, (gint64)strlen(json),
                         body != NULL ? "Content-Type: application/json\r\n" : NULL, error);

    if (http == NULL || !croft_http_write(http, json, strlen(json), error) ||
        !croft_http_finish(http, error))
        return NULL;
    return croft_http_read_json(http, error);
}

GVariant *croft_http_list(const CroftTarget *target, const char *field, GError **error)
{
    g_auto(GVariantBuilder) items = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("av"));
    g_autofree char *cursor = NULL;

    for (int pages = 0; pages < LIST_PAGES_MAX; pages++) {
        g_autoptr(GString) query = g_string_new(target->query != NULL ? target->query->str : "");
        CroftTarget paged = *target;

        croft_query_add(query, "cursor", cursor);
        paged.query = query;

        g_autoptr(GVariant) page = croft_http_call(&paged, NULL, error);
        if (page == NULL)
            return NULL;
        g_clear_pointer(&cursor, g_free);
        if (!g_variant_lookup(page, "next", "s", &cursor) && pages == 0)
            return g_steal_pointer(&page);

        g_autoptr(GVariant) part = g_variant_lookup_value(page, field, G_VARIANT_TYPE("av"));
        for (gsize i = 0; part != NULL && i < g_variant_n_children(part); i++) {
            g_autoptr(GVariant) item = g_variant_get_child_value(part, i);
            g_variant_builder_add_value(&items, item);
        }
        if (cursor == NULL) {
            g_auto(GVariantDict) whole = G_VARIANT_DICT_INIT(page);

            g_variant_dict_insert_value(&whole, field, g_variant_builder_end(&items));
            return g_variant_ref_sink(g_variant_dict_end(&whole));
        }
    }
    croft_fail(error, CROFT_ERROR_TOO_LARGE, _("The list has more than %d pages: narrow it"),
               LIST_PAGES_MAX);
    return NULL;
}

gboolean croft_http_fail_from_json(GVariant *object, GError **error)
{
    const char *code, *message;

    if (!g_variant_lookup(object, "code", "&s", &code) ||
        !g_variant_lookup(object, "message", "&s", &message))
        return fail_malformed(error);
    return croft_fail(error, croft_error_from_code(code), "%s", message);
}

gboolean croft_http_error_is_transient(const GError *error)
{
    return error->domain == CROFT_ERROR &&
           (error->code == CROFT_ERROR_INTERRUPTED || croft_error_lookup(error->code)->retryable);
}
