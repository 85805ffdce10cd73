/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The guest's end of the channel: epochs and frames. */
#pragma once

#include "agent/base/loop.h"
#include "channel/frame.h"

typedef struct {
    /* The link has started a new epoch, so nothing from the old one has a caller any more. */
    void (*begin_epoch)(void);
    void (*receive)(const CroftFrame *frame);
} PortHandler;

/* Takes @fd. */
void port_open(int fd, const PortHandler *handler);

/* Hands what has arrived to the handler. False while the host's end is closed. */
bool port_receive(void);
void port_flush(void);
bool port_is_flushed(void);

/* Fixed for one iteration of the loop, so that every stream gets to send. */
bool port_has_room(void);

/* Room for the payload of the next frame, which port_finish() sends. */
uint8_t *port_begin(void);
void port_finish(unsigned type, uint32_t stream, size_t size);
void port_send(CroftFrame frame);
void port_send_number(unsigned type, uint32_t stream, uint32_t number);

/*
 * Sends up to @limit bytes of a pipe as one frame, by handing over its pages in place of copies.
 * Returns how many; 0 if it cannot be done now.
 */
size_t port_splice(unsigned type, uint32_t stream, const Watch *source, size_t limit);

/* The host is told now, and at the start of each epoch. */
void port_set_jobs(uint32_t running);
