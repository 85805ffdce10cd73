/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A dial with "deferred" stands for a connection that its caller makes over the network card. It
 * counts, keeps the sandbox awake and is cut like any other, but the agent hears of it only if the
 * caller sends something after all. The link allows that while it has a "visits" stream open, by
 * which the agent has promised to reset such connections when the stream or the epoch ends.
 */
#include "link/link.h"

static Caller *find_promise(const Link *link)
{
    for (size_t i = 0; i < link->n_callers; i++) {
        if (link->callers[i]->kind == KIND_VISITS && link->callers[i]->state == CALLER_OPEN)
            return link->callers[i];
    }
    return NULL;
}

void croft_visits_drain(Link *link)
{
    for (size_t i = 0; i < link->n_callers; i++) {
        Caller *caller = link->callers[i];

        if (caller->kind != KIND_VISITS || caller->out.size == 0)
            continue;
        link->visits.is_promised |= caller->state == CALLER_OPEN;
        croft_buffer_consume(&caller->out, caller->out.size);
    }
}

/* An agent that has refused is not asked again in its epoch. */
static bool ask(Link *link)
{
    bool refused = link->visits.asked_in == link->channel.epoch && !link->visits.is_promised;

    if (refused || link->n_callers == LINK_CALLERS_MAX)
        return false;

    Caller *caller = croft_own_caller_new(link, KIND_VISITS, NULL, -1);
    croft_buffer_add_field(&caller->in, "op", "visits");
    croft_own_caller_start(link, caller);
    link->visits = (Visits){link->channel.epoch};
    return true;
}

void croft_visits_consider(Link *link, Caller *caller)
{
    CROFT_AUTO_BUFFER(fields);

    if (caller->deferred_in != 0 && caller->deferred_in != link->channel.epoch) {
        croft_caller_fail(link, caller, "interrupted",
                          _("The connection to the sandbox was started afresh"));
    } else if (caller->in.size > caller->request_left) {
        caller->is_deferred = false;
    } else if (caller->deferred_in != 0 || link->channel.state != CHANNEL_READY) {
        return;
    } else if (find_promise(link) == NULL) {
        caller->is_deferred = ask(link);
    } else if (link->visits.is_promised) {
        caller->deferred_in = link->channel.epoch;
        croft_buffer_add_number(&fields, "deferred", 1);
        croft_caller_send(caller, CROFT_RECORD_INFO, fields.data, fields.size);
    }
}
