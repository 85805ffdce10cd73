/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Process 1 for an image that has no systemd, as most container images have not. */
#pragma once

/* Mounts what systemd would, keeps the agent running, reaps orphans, and powers off when told to.
 */
_Noreturn void standalone_run(void);
