/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The agent as the initrd's /init. */
#pragma once

/* Becomes the image's init, or says on the console why not and powers off. */
_Noreturn void init_run(void);
