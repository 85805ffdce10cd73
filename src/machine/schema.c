/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/schema.h"

#include "common/paths.h"

/* Times are microseconds since 1970, and spans microseconds. A released entry never changes. */
static const char *const migrations[] = {
    /* The id marks our holds in the store, so that new records cannot release an old one's disks.
     */
    "CREATE TABLE instance (id TEXT NOT NULL, sweeps INTEGER NOT NULL) STRICT;"
    "INSERT INTO instance VALUES (lower(hex(randomblob(10))), 0);"

    "CREATE TABLE owners (id INTEGER PRIMARY KEY, uid INTEGER UNIQUE, name TEXT NOT NULL) STRICT;"

    "CREATE TABLE sandboxes ("
    "  id TEXT PRIMARY KEY, owner INTEGER NOT NULL REFERENCES owners, name TEXT NOT NULL,"
    "  state TEXT NOT NULL, stop_cause TEXT, reason TEXT, resume_reason TEXT, resumes INTEGER,"
    "  image TEXT NOT NULL, cpus INTEGER NOT NULL, memory INTEGER NOT NULL, disk INTEGER NOT NULL,"
    "  isolated INTEGER NOT NULL, no_env INTEGER NOT NULL,"
    "  created_at INTEGER NOT NULL, last_activity INTEGER NOT NULL,"
    "  idle_stop INTEGER, expires_at INTEGER, delete_at INTEGER, lease INTEGER,"
    "  disk_item TEXT, memory_item TEXT, machine TEXT UNIQUE, base_item TEXT,"
    "  guest_id TEXT, host_key TEXT, host_key_public TEXT, mac TEXT,"
    "  place INTEGER UNIQUE, networks TEXT NOT NULL DEFAULT '', egress TEXT NOT NULL DEFAULT "
    "'open',"
    "  UNIQUE (owner, name)) STRICT;"

    "CREATE TABLE snapshots ("
    "  id TEXT PRIMARY KEY, owner INTEGER NOT NULL REFERENCES owners, name TEXT NOT NULL,"
    "  sandbox TEXT, image TEXT NOT NULL,"
    "  cpus INTEGER NOT NULL, memory INTEGER NOT NULL, disk INTEGER NOT NULL,"
    "  isolated INTEGER NOT NULL, no_env INTEGER NOT NULL, created_at INTEGER NOT NULL,"
    "  disk_item TEXT NOT NULL, memory_item TEXT, disk_used INTEGER, share_hash TEXT UNIQUE,"
    "  egress TEXT NOT NULL DEFAULT 'open', UNIQUE (owner, name)) STRICT;"

    /* A subject is a sandbox or a snapshot. */
    "CREATE TABLE pairs (subject TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,"
    "  value TEXT NOT NULL, PRIMARY KEY (subject, kind, name)) STRICT;"
    "CREATE TABLE lineage (subject TEXT NOT NULL, distance INTEGER NOT NULL, kind TEXT NOT NULL,"
    "  id TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (subject, distance)) STRICT;"
    "CREATE TRIGGER sandbox_deleted AFTER DELETE ON sandboxes BEGIN"
    "  DELETE FROM pairs WHERE subject = old.id; DELETE FROM lineage WHERE subject = old.id; END;"
    "CREATE TRIGGER snapshot_deleted AFTER DELETE ON snapshots BEGIN"
    "  DELETE FROM pairs WHERE subject = old.id; DELETE FROM lineage WHERE subject = old.id; END;"

    "CREATE TABLE templates (source_item TEXT NOT NULL,"
    "  cpus INTEGER NOT NULL, memory INTEGER NOT NULL, disk INTEGER NOT NULL,"
    "  initrd TEXT NOT NULL, disk_item TEXT NOT NULL, memory_item TEXT NOT NULL,"
    "  last_used INTEGER NOT NULL, PRIMARY KEY (source_item, cpus, memory, disk)) STRICT;"

    /* command is a JSON array. */
    "CREATE TABLE history (id INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER NOT NULL,"
    "  sandbox TEXT NOT NULL, name TEXT NOT NULL, time INTEGER NOT NULL, action TEXT NOT NULL,"
    "  detail TEXT, command TEXT, truncated INTEGER, user TEXT, cwd TEXT) STRICT;"
    "CREATE INDEX history_of_sandbox ON history (sandbox, id);"

    "CREATE VIEW held_items AS"
    "  SELECT disk_item AS item FROM sandboxes UNION SELECT memory_item FROM sandboxes"
    "  UNION SELECT base_item FROM sandboxes"
    "  UNION SELECT disk_item FROM snapshots UNION SELECT memory_item FROM snapshots"
    "  UNION SELECT disk_item FROM templates UNION SELECT memory_item FROM templates;",

    "ALTER TABLE instance ADD secret TEXT;"
    "UPDATE instance SET secret = lower(hex(randomblob(32)));"
    "ALTER TABLE sandboxes ADD access TEXT NOT NULL DEFAULT 'self';"
    /* hash is the key's SHA-256, and scopes are names with a space between. */
    "CREATE TABLE keys (id TEXT PRIMARY KEY, owner INTEGER NOT NULL REFERENCES owners,"
    "  hash TEXT NOT NULL, name TEXT NOT NULL, scopes TEXT NOT NULL, isolated INTEGER NOT NULL,"
    "  sandbox TEXT REFERENCES sandboxes ON DELETE CASCADE, ssh_key TEXT, audience TEXT,"
    "  parent TEXT REFERENCES keys ON DELETE CASCADE, generation INTEGER NOT NULL,"
    "  created_at INTEGER NOT NULL, expires_at INTEGER, last_used INTEGER) STRICT;"
    "CREATE INDEX keys_of_owner ON keys (owner);"
    "CREATE INDEX keys_of_sandbox ON keys (sandbox);"
    "CREATE INDEX keys_of_parent ON keys (parent);"
    "CREATE INDEX keys_by_expiry ON keys (expires_at);"
    /* Port 0 is every other one. The id changes whenever those who were let in must be cut off. */
    "CREATE TABLE ports (id TEXT NOT NULL UNIQUE,"
    "  sandbox TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE, port INTEGER NOT NULL,"
    "  token TEXT NOT NULL, public INTEGER NOT NULL, localhost INTEGER NOT NULL,"
    "  PRIMARY KEY (sandbox, port)) STRICT;"
    "CREATE TABLE secrets (id TEXT PRIMARY KEY, owner INTEGER NOT NULL REFERENCES owners,"
    "  name TEXT NOT NULL, upstream TEXT NOT NULL, header TEXT NOT NULL,"
    "  created_at INTEGER NOT NULL, UNIQUE (owner, name)) STRICT;"
    "CREATE TABLE grants (id TEXT NOT NULL UNIQUE,"
    "  sandbox TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,"
    "  secret TEXT NOT NULL REFERENCES secrets ON DELETE CASCADE ON UPDATE CASCADE,"
    "  PRIMARY KEY (sandbox, secret)) STRICT;"
    "CREATE INDEX grants_of_secret ON grants (secret);",
    NULL,
};

CroftDatabase *croft_records_open(GError **error)
{
    g_autofree char *path = croft_path(CROFT_STATE_DIR "/records/machine.db");

    return croft_database_open(path, migrations, error);
}
