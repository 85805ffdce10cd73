/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/dial.h"

#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include "common/socket.h"

#define SWEEP_MS 250

struct CroftDials {
    CroftProxy *proxy;
    GMutex lock;
    GHashTable *kept;     /* from a subdomain to a GPtrArray of CroftDial, oldest first */
    GHashTable *unusable; /* from a subdomain and port to when its card is tried again */
    guint sweeper;
};

void croft_dial_free(CroftDial *dial)
{
    croft_permit_free(dial->permit);
    croft_decoder_free(dial->decoder);
    g_strfreev(dial->tokens);
    croft_card_close(&dial->card, dial->is_retired);
    close(dial->stream);
    g_free(dial);
}

CroftDials *croft_dials_new(CroftProxy *proxy)
{
    CroftDials *dials = g_new0(CroftDials, 1);

    dials->proxy = proxy;
    g_mutex_init(&dials->lock);
    dials->kept =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    dials->unusable = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return dials;
}

void croft_dials_free(CroftDials *dials)
{
    g_clear_handle_id(&dials->sweeper, g_source_remove);
    g_hash_table_unref(dials->kept);
    g_hash_table_unref(dials->unusable);
    g_mutex_clear(&dials->lock);
    g_free(dials);
}

guint croft_dials_count_kept(CroftDials *dials)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dials->lock);
    g_autoptr(GList) lists = g_hash_table_get_values(dials->kept);
    guint count = 0;

    for (GList *each = lists; each != NULL; each = each->next)
        count += ((GPtrArray *)each->data)->len;
    return count;
}

/* Closing at once would reset the connection, which servers log as an error. */
static void retire(CroftDial *dial)
{
    guint8 record[CROFT_RECORD_HEADER_SIZE];

    croft_record_header_write(record, CROFT_RECORD_EOF, 0);
    if (!dial->is_retired && dial->card.socket >= 0)
        shutdown(dial->card.socket, SHUT_WR);
    else if (!dial->is_retired)
        croft_socket_send_all(dial->stream, record, sizeof record, 0);
    dial->is_retired = TRUE;
}

static gboolean sweep_one(gpointer subdomain, gpointer value, gpointer unused)
{
    GPtrArray *list = value;
    gint64 now = g_get_monotonic_time();

    for (guint i = list->len; i-- > 0;) {
        CroftDial *dial = list->pdata[i];

        if (now - dial->kept_at > 2 * CROFT_DIAL_KEPT_SPAN)
            g_ptr_array_remove_index(list, i);
        else if (now - dial->kept_at > CROFT_DIAL_KEPT_SPAN)
            retire(dial);
    }
    return list->len == 0;
}

static gboolean sweep(gpointer data)
{
    CroftDials *dials = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dials->lock);

    g_hash_table_foreach_remove(dials->kept, sweep_one, NULL);
    if (g_hash_table_size(dials->kept) == 0)
        dials->sweeper = 0;
    return dials->sweeper != 0;
}

static GVariant *make_parameters(const CroftRequest *request, gboolean with_card)
{
    GVariantDict options;

    g_variant_dict_init(&options, NULL);
    g_variant_dict_insert(&options, "port", "u", request->port);
    g_variant_dict_insert(&options, "tokens", "^as", request->tokens->pdata);
    if (with_card)
        g_variant_dict_insert(&options, "card", "b", TRUE);
    return g_variant_new("(s@a{sv})", request->subdomain, g_variant_dict_end(&options));
}

GVariant *croft_visit_parameters(const CroftRequest *request)
{
    return make_parameters(request, FALSE);
}

static char *name_port(const CroftRequest *request)
{
    return g_strdup_printf("%s-%u", request->subdomain, request->port);
}

static gboolean may_try_card(CroftDials *dials, const CroftRequest *request)
{
    g_autofree char *name = name_port(request);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dials->lock);
    const gint64 *until = g_hash_table_lookup(dials->unusable, name);

    return until == NULL || *until < g_get_monotonic_time();
}

/* Returns whether the card is ready. */
static gboolean note_outcome(CroftDials *dials, const CroftRequest *request,
                             CroftCardOutcome outcome)
{
    gint64 until = g_get_monotonic_time() + CROFT_DIAL_CHANNEL_SPAN;

    if (outcome != CROFT_CARD_UNUSABLE)
        return outcome == CROFT_CARD_READY;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dials->lock);
    if (g_hash_table_size(dials->unusable) >= CROFT_DIAL_CHANNEL_PORTS_MAX)
        g_hash_table_remove_all(dials->unusable);
    g_hash_table_insert(dials->unusable, name_port(request), g_memdup2(&until, sizeof until));
    return FALSE;
}

/* Whatever fails, the stream is left, and the agent then tells what is wrong with the port. */
static void connect_card(CroftDials *dials, const CroftRequest *request, CroftDial *dial,
                         int socket)
{
    if (!note_outcome(dials, request, croft_card_connect(&dial->card, dial->stream, socket)))
        croft_card_close(&dial->card, FALSE);
}

/* Some servers take one connection at a time, and would wait on a kept one. */
static void make_way(CroftDials *dials, const CroftRequest *request)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dials->lock);
    GPtrArray *list = g_hash_table_lookup(dials->kept, request->subdomain);

    for (guint i = 0; list != NULL && i < list->len; i++) {
        CroftDial *dial = list->pdata[i];

        if (dial->port == request->port)
            retire(dial);
    }
}

CroftDial *croft_dials_open(CroftDials *dials, const CroftRequest *request, int socket,
                            GError **error)
{
    CroftProxy *proxy = dials->proxy;
    gboolean with_card = may_try_card(dials, request);
    guint64 mark = croft_permits_mark(proxy->permits);
    CroftMachinedFds fds;
    g_autoptr(GVariant) verdict = croft_machined_call(
        proxy->machined, "OpenVisit", make_parameters(request, with_card), socket, &fds, error);
    const char *address = "";

    if (verdict == NULL)
        return NULL;
    make_way(dials, request);

    CroftDial dial = {
        fds.stream,
        {fds.card, {AF_INET, g_htons(request->port)}},
        croft_decoder_new(),
        croft_permit_new(proxy->permits, mark, verdict, "CheckVisit",
                         croft_visit_parameters(request), socket),
        request->port,
        g_strdupv((char **)request->tokens->pdata),
        g_get_monotonic_time(),
    };
    g_variant_lookup(verdict, "address", "&s", &address);

    gboolean is_offered =
        fds.card >= 0 && inet_pton(AF_INET, address, &dial.card.address.sin_addr) == 1;
    if (with_card &&
        note_outcome(dials, request,
                     is_offered ? croft_card_await_link(dial.stream, socket) : CROFT_CARD_UNUSABLE))
        connect_card(dials, request, &dial, socket);
    else
        croft_card_close(&dial.card, FALSE);
    return g_memdup2(&dial, sizeof dial);
}

/* How long this takes must not tell how much of a guess was right. */
static gboolean shows_the_same(const CroftDial *dial, const GPtrArray *tokens)
{
    guint8 difference = 0;

    if (g_strv_length(dial->tokens) != tokens->len)
        return FALSE;
    for (guint i = 0; i < tokens->len; i++) {
        const char *known = dial->tokens[i], *shown = tokens->pdata[i];
        gsize length = strlen(known);

        if (strlen(shown) != length)
            return FALSE;
        for (gsize j = 0; j < length; j++)
            difference |= known[j] ^ shown[j];
    }
    return difference == 0;
}

static gboolean is_young(const CroftDial *dial)
{
    return g_get_monotonic_time() - dial->opened_at < CROFT_DIAL_REUSE_SPAN;
}

static gboolean is_open(const CroftDial *dial)
{
    return !dial->is_retired;
}

static gboolean can_connect_again(const CroftDial *dial)
{
    return dial->is_retired && dial->card.socket >= 0 && croft_card_has_closed(&dial->card);
}

static CroftDial *take_newest(CroftDials *dials, const CroftRequest *request,
                              gboolean (*fits)(const CroftDial *))
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dials->lock);
    GPtrArray *list = g_hash_table_lookup(dials->kept, request->subdomain);

    for (guint i = list != NULL ? list->len : 0; i-- > 0;) {
        const CroftDial *dial = list->pdata[i];

        if (dial->port == request->port && is_young(dial) &&
            shows_the_same(dial, request->tokens) && fits(dial))
            return g_ptr_array_steal_index(list, i);
    }
    return NULL;
}

static CroftDial *take_permitted(CroftDials *dials, const CroftRequest *request, int socket,
                                 gboolean (*fits)(const CroftDial *))
{
    CroftDial *dial;

    while ((dial = take_newest(dials, request, fits)) != NULL) {
        struct pollfd both[] = {{dial->stream, POLLIN},
                                {dial->is_retired ? -1 : dial->card.socket, POLLIN}};

        /* Whatever has come meanwhile is an end, or bytes that answer nothing. */
        if (poll(both, G_N_ELEMENTS(both), 0) == 0 && croft_permit_pass(dial->permit, socket))
            return dial;
        croft_dial_free(dial);
    }
    return NULL;
}

CroftDial *croft_dials_take(CroftDials *dials, const CroftRequest *request, int socket)
{
    CroftDial *dial =
        request->is_repeatable ? take_permitted(dials, request, socket, is_open) : NULL;

    if (dial != NULL) {
        dial->is_reused = TRUE;
    } else if (may_try_card(dials, request) &&
               (dial = take_permitted(dials, request, socket, can_connect_again)) != NULL) {
        dial->is_retired = dial->is_reused = FALSE;
        make_way(dials, request);
        connect_card(dials, request, dial, socket);
    }
    return dial;
}

void croft_dials_keep(CroftDials *dials, const CroftRequest *request, CroftDial *dial,
                      gboolean keeps_alive)
{
    if (!keeps_alive && dial->card.socket < 0) {
        croft_dial_free(dial);
        return;
    }
    if (!croft_permit_pass(dial->permit, -1) || !is_young(dial) || !keeps_alive)
        retire(dial);
    dial->kept_at = g_get_monotonic_time();

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dials->lock);
    GPtrArray *list = g_hash_table_lookup(dials->kept, request->subdomain);

    if (list == NULL) {
        list = g_ptr_array_new_with_free_func((GDestroyNotify)croft_dial_free);
        g_hash_table_insert(dials->kept, g_strdup(request->subdomain), list);
    }
    if (list->len == CROFT_DIAL_KEPT_MAX) {
        retire(list->pdata[0]);
        g_ptr_array_remove_index(list, 0);
    }
    g_ptr_array_add(list, dial);
    if (dials->sweeper == 0)
        dials->sweeper = g_timeout_add(SWEEP_MS, sweep, dials);
}
