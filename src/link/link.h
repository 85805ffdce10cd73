/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One machine's link: callers on one side, the guest's channel on the other, in one poll loop.
 *
 * The channel is always read, and the windows bound what that can leave queued for a caller.
 * Callers are read only while their window and the channel's queue have room.
 */
#pragma once

/* Serves the listening socket. Returns only if poll fails. */
void croft_link_serve(int listener);
