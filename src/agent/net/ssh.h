/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs an sshd for one connection and one key. The image's own sshd_config is not read. */
#pragma once

#include "agent/transport/stream.h"

bool ssh_start(Stream *stream, CroftFields request, Failure *failure);
