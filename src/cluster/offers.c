/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/offers.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "common/names.h"

#define TOKEN_DIGITS 32

typedef struct {
    char *host, *token;
    int fd;
    gint64 expires_at;
} Offer;

G_LOCK_DEFINE_STATIC(offers);
static GQueue offers; /* oldest first */

static int take_fd(Offer *offer)
{
    int fd = offer->fd;

    g_free(offer->host);
    g_free(offer->token);
    g_free(offer);
    return fd;
}

char *croft_offers_add(const char *host, int fd, GError **error)
{
    char *token = NULL;

    G_LOCK(offers);
    if (offers.length < CROFT_OFFERS_MAX) {
        token = croft_random_hex(TOKEN_DIGITS);

        Offer offer = {g_strdup(host), g_strdup(token), fd,
                       g_get_monotonic_time() + CROFT_OFFER_SECONDS * G_TIME_SPAN_SECOND};
        g_queue_push_tail(&offers, g_memdup2(&offer, sizeof offer));
    }
    G_UNLOCK(offers);
    if (token == NULL) {
        close(fd);
        croft_fail(error, CROFT_ERROR_RATE_LIMITED,
                   _("Too many calls are under way: try again when some have finished"));
    }
    return token;
}

int croft_offers_claim(const char *host, const char *token, GError **error)
{
    Offer *found = NULL;

    G_LOCK(offers);
    for (GList *each = offers.tail; each != NULL && found == NULL; each = each->prev) {
        Offer *offer = each->data;

        if (g_strcmp0(offer->token, token) == 0 && g_str_equal(offer->host, host))
            found = offer;
    }
    g_queue_remove(&offers, found);
    G_UNLOCK(offers);
    if (found != NULL)
        return take_fd(found);
    croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The stream was lost between two hosts"));
    return -1;
}

void croft_offers_sweep(void)
{
    gint64 now = g_get_monotonic_time();

    G_LOCK(offers);
    while (offers.length > 0 && ((Offer *)offers.head->data)->expires_at <= now)
        close(take_fd(g_queue_pop_head(&offers)));
    G_UNLOCK(offers);
}
