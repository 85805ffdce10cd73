/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "link/deferred.h"

#include "link/caller.h"

static Caller *find_hosted_stream(const Link *link)
{
    for (size_t i = 0; i < link->n_callers; i++) {
        if (link->callers[i]->kind == KIND_HOSTED && link->callers[i]->state == CALLER_OPEN)
            return link->callers[i];
    }
    return NULL;
}

void croft_deferred_drain(Link *link)
{
    for (size_t i = 0; i < link->n_callers; i++) {
        Caller *caller = link->callers[i];

        if (caller->kind != KIND_HOSTED || caller->out.size == 0)
            continue;
        link->hosted.is_confirmed |= caller->state == CALLER_OPEN;
        croft_buffer_consume(&caller->out, caller->out.size);
    }
}

/* An agent that has refused is not asked again in its epoch. */
static bool open_hosted_stream(Link *link)
{
    bool refused = link->hosted.asked_in == link->channel.epoch && !link->hosted.is_confirmed;

    if (refused || link->n_callers == LINK_CALLERS_MAX)
        return false;

    Caller *caller = croft_own_caller_new(link, KIND_HOSTED, NULL, -1);
    croft_buffer_add_field(&caller->in, "op", "visits");
    croft_own_caller_start(link, caller);
    link->hosted = (HostedState){link->channel.epoch};
    return true;
}

void croft_deferred_advance(Link *link, Caller *caller)
{
    CROFT_AUTO_BUFFER(fields);

    if (caller->deferred_in != 0 && caller->deferred_in != link->channel.epoch) {
        croft_caller_fail(link, caller, "interrupted",
                          _("The connection to the sandbox was started afresh"));
    } else if (caller->in.size > caller->request_left) {
        caller->is_deferred = false;
    } else if (caller->deferred_in != 0 || link->channel.state != CHANNEL_READY) {
        return;
    } else if (find_hosted_stream(link) == NULL) {
        caller->is_deferred = open_hosted_stream(link);
    } else if (link->hosted.is_confirmed) {
        caller->deferred_in = link->channel.epoch;
        croft_buffer_add_number(&fields, "deferred", 1);
        croft_caller_send(caller, CROFT_RECORD_INFO, fields.data, fields.size);
    }
}
