/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/libarchive.h"

#include <dlfcn.h>
#include <glib/gi18n.h>

/* The name of every release of libarchive 3. */
#define SONAME "libarchive.so.13"
G_STATIC_ASSERT(ARCHIVE_VERSION_NUMBER / 1000000 == 3);

gboolean croft_libarchive_load(CroftLibarchive *functions, GError **error)
{
    void *library = dlopen(SONAME, RTLD_NOW);
    gboolean found = library != NULL;

#define FIND(name) found = found && (functions->name = dlsym(library, #name)) != NULL;
    CROFT_LIBARCHIVE_FUNCTIONS(FIND)
#undef FIND
    return found ||
           croft_fail(error, CROFT_ERROR_INTERNAL,
                      _("Folders cannot be copied without libarchive: install it (%s)"), dlerror());
}
