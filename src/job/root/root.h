/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The steps from somebody else's archive to an image, in the order in which they are taken. */
#pragma once

#include "job/job.h"
#include "job/root/tree.h"
#include "job/tar.h"

#define CROFT_IMAGE_ENV_BYTES_MAX (128 << 10)

/*
 * Where the disks beneath an image's own keep the kernel's modules. An image's folder of this name
 * is emptied in any case, so no layer loses anything by it.
 */
#define CROFT_MODULES_ASIDE "lost+found"

/* What a container image says of the commands that run in it. Each may be NULL. */
typedef struct {
    GStrv variables;
    char *user; /* NAME or UID, and perhaps :GROUP or :GID */
    char *folder;
} CroftDefaults;

void croft_defaults_clear(CroftDefaults *defaults);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftDefaults, croft_defaults_clear)

/* An unpacked archive. */
typedef struct {
    CroftTree *archive;
    GPtrArray *layers; /* paths in the archive; NULL if that is itself the root */
    GStrv diff_ids;    /* one for each; NULL if the configuration has none */
    char *digest;      /* of the manifest, or NULL */
    char *config_digest;
    char *config; /* JSON */
    CroftDefaults defaults;
} CroftSource;

/* Takes all of the steps. What they write is taken off @allowance. */
CROFT_MUST_USE gboolean croft_root_import(CroftJob *job, CroftTar *tar, gint64 *allowance,
                                          GError **error);

CroftSource *croft_source_unpack(CroftSpool *spool, CroftTar *tar, GError **error);
void croft_source_free(CroftSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftSource, croft_source_free)

/*
 * Adds to @root what croft_ext4_write() put on @chain, which must outlive it. Returns the folder of
 * the kernel's modules, which has no name in @root and so is out of any layer's reach.
 */
CroftInode *croft_ext4_load(CroftTree *root, CroftChain *chain, GError **error);

/* Lays the rest of @tar over @tree. Only a container's layer has @whiteouts. */
CROFT_MUST_USE gboolean croft_layer_apply(CroftTree *tree, CroftTar *tar, gboolean whiteouts,
                                          GError **error);

/* Whether an unpacked archive is an OCI layout, or what "docker save" wrote. */
gboolean croft_container_is_in(CroftTree *archive);

/* Fills in the rest of @source from its archive. */
CROFT_MUST_USE gboolean croft_container_read(CroftSource *source, GError **error);

/* Lays one layer over @root, and checks its digest and its diff id. */
CROFT_MUST_USE gboolean croft_container_apply(CroftSource *source, guint index, CroftTree *root,
                                              GError **error);

/* Adds the account "user", and the one that @wanted means. Returns the name of the second. */
char *croft_accounts_adapt(CroftTree *root, const char *wanted, GError **error);

/* Adds what a sandbox needs, and takes away what would keep it from booting. */
CROFT_MUST_USE gboolean croft_root_adapt(CroftTree *root, const CroftDefaults *defaults,
                                         GError **error);

gboolean croft_kernel_is_in(CroftTree *root);

/* Moves @modules into place, or fills the job's kernel and modules.cpio from @root's own. */
CROFT_MUST_USE gboolean croft_kernel_provide(CroftJob *job, CroftTree *root, CroftInode *modules,
                                             GError **error);

/* Keeps @modules for the next disk instead. */
CROFT_MUST_USE gboolean croft_kernel_set_aside(CroftTree *root, CroftInode *modules,
                                               GError **error);

/*
 * If @root was loaded from @parent, writes a qcow2 with the difference; with NULL, a raw file.
 * @output is empty, and open for reading too. Afterwards @root can only be freed.
 */
CROFT_MUST_USE gboolean croft_ext4_write(CroftTree *root, CroftChain *parent, CroftOutput *output,
                                         gint64 *size, GError **error);
