/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Gives up the page cache that commands have left behind, once the disk is quiet. To the host it is
 * changed memory, to be held, saved and copied, and the host has a cache of its own.
 */
#pragma once

void cache_pump(void);
