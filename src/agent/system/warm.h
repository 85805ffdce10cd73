/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Runs a few commands that do nothing, so that a machine in the pool has their pages mapped and,
 * if it is emulated, their code translated before anybody waits for it.
 */
#pragma once

#include "agent/transport/stream.h"

/* Ends @stream when they are done. */
void warm_start(Stream *stream);
