/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The steps from somebody else's archive to an image, in the order in which they are taken. */
#pragma once

#include "job/job.h"
#include "job/root/tree.h"
#include "job/tar.h"

#define CROFT_LAYERS_MAX 256
#define CROFT_IMAGE_ENV_BYTES_MAX (128 << 10)

/* What a container image says of the commands that run in it. Each may be NULL. */
typedef struct {
    GStrv variables;
    char *user; /* NAME or UID, and perhaps :GROUP or :GID */
    char *folder;
} CroftDefaults;

void croft_defaults_clear(CroftDefaults *defaults);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftDefaults, croft_defaults_clear)

/* Takes all of the steps. */
CROFT_MUST_USE gboolean croft_root_import(CroftJob *job, CroftTar *tar, GError **error);

/* The root that @tar is, or that the container image in it has. */
CroftTree *croft_root_unpack(CroftSpool *spool, CroftTar *tar, CroftDefaults *defaults,
                             GError **error);

/* Lays the rest of @tar over @tree. Only a container's layer has @whiteouts. */
CROFT_MUST_USE gboolean croft_layer_apply(CroftTree *tree, CroftTar *tar, gboolean whiteouts,
                                          GError **error);

/* Whether an unpacked archive is an OCI layout, or what "docker save" wrote. */
gboolean croft_container_is_in(CroftTree *archive);
CROFT_MUST_USE gboolean croft_container_unpack(CroftTree *archive, CroftTree *root,
                                               CroftDefaults *defaults, GError **error);

/* Adds the account "user", and the one that @wanted means. Returns the name of the second. */
char *croft_accounts_adapt(CroftTree *root, const char *wanted, GError **error);

/* Adds what a sandbox needs, and takes away what would keep it from booting. */
CROFT_MUST_USE gboolean croft_root_adapt(CroftTree *root, const CroftDefaults *defaults,
                                         GError **error);

/* Fills the job's kernel and modules.cpio, from @root or from the image that lends its own. */
CROFT_MUST_USE gboolean croft_kernel_provide(CroftJob *job, CroftTree *root, GError **error);

/* @output is empty, and open for reading too. */
CROFT_MUST_USE gboolean croft_ext4_write(CroftTree *root, CroftOutput *output, GError **error);
