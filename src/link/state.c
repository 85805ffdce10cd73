/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "link/state.h"

#define QUEUE_HIGH (2 * CROFT_FRAME_MAX)

unsigned croft_link_count(const Link *link, CallerKind kind)
{
    unsigned count = 0;

    for (size_t i = 0; i < link->n_callers; i++)
        count += link->callers[i]->kind == kind && link->callers[i]->state != CALLER_GONE;
    return count;
}

unsigned croft_link_count_streams(const Link *link)
{
    return croft_link_count(link, KIND_COMMAND) + croft_link_count(link, KIND_TUNNEL);
}

bool croft_channel_has_room(const Channel *channel)
{
    return channel->state == CHANNEL_READY && channel->out.size < QUEUE_HIGH;
}
