/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/schema.h"

#include <stddef.h>

/* For triggers. It has milliseconds, and stands still within a statement. */
#define NOW "(CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000)"
#define MONTH_OF(time) "(unixepoch(" time " / 1000000, 'unixepoch', 'start of month') * 1000000)"

#define NOTE_COPY(name, event, table, subject)                                                     \
    "CREATE TRIGGER copy_" table "_" name " AFTER " event " ON " table " BEGIN"                    \
    "  UPDATE copies SET changes = changes + 1 WHERE subject = " subject "; END;"
#define NOTE_COPIES(table, column)                                                                 \
    NOTE_COPY("added", "INSERT", table, "new." column)                                             \
    NOTE_COPY("changed", "UPDATE", table, "new." column)                                           \
    NOTE_COPY("removed", "DELETE", table, "old." column)

/* Times are microseconds since 1970, and spans microseconds. A released entry never changes. */
/* clang-format off */
const char *const croft_records_migrations[] = {
    /*
     * Version 4. The id marks our holds in the store, so that new records cannot release an old
     * one's disks. host is the machine-id of the system that the owners' uids belong to.
     */
    "CREATE TABLE instance (id TEXT NOT NULL, sweeps INTEGER NOT NULL, secret TEXT,"
    "  alive_at INTEGER NOT NULL DEFAULT 0, drained INTEGER NOT NULL DEFAULT 0, host TEXT) STRICT;"
    "INSERT INTO instance (id, sweeps, secret)"
    "  VALUES (lower(hex(randomblob(10))), 0, lower(hex(randomblob(32))));"

    "CREATE TABLE owners (id INTEGER PRIMARY KEY, uid INTEGER UNIQUE, name TEXT NOT NULL) STRICT;"

    /*
     * place is the address index. batch is the first of those that were made together. next_* is
     * the size that is reserved for a rollback.
     */
    "CREATE TABLE sandboxes ("
    "  id TEXT PRIMARY KEY, owner INTEGER NOT NULL REFERENCES owners, name TEXT NOT NULL,"
    "  state TEXT NOT NULL, stop_cause TEXT, reason TEXT, resume_reason TEXT, resumes INTEGER,"
    "  image TEXT NOT NULL, cpus INTEGER NOT NULL, memory INTEGER NOT NULL, disk INTEGER NOT NULL,"
    "  isolated INTEGER NOT NULL, no_env INTEGER NOT NULL,"
    "  created_at INTEGER NOT NULL, last_activity INTEGER NOT NULL,"
    "  idle_stop INTEGER, expires_at INTEGER, delete_at INTEGER, lease INTEGER,"
    "  disk_item TEXT, memory_item TEXT, machine TEXT UNIQUE, base_item TEXT,"
    "  guest_id TEXT, host_key TEXT, host_key_public TEXT, mac TEXT,"
    "  place INTEGER UNIQUE, networks TEXT NOT NULL DEFAULT '',"
    "  egress TEXT NOT NULL DEFAULT 'open', access TEXT NOT NULL DEFAULT 'self', batch TEXT,"
    "  abandoned INTEGER NOT NULL DEFAULT 0, next_memory INTEGER NOT NULL DEFAULT 0,"
    "  next_disk INTEGER NOT NULL DEFAULT 0, UNIQUE (owner, name)) STRICT;"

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
    "  detail TEXT, command TEXT, truncated INTEGER, user TEXT, cwd TEXT, key TEXT, guest TEXT,"
    "  request TEXT) STRICT;"
    "CREATE INDEX history_of_sandbox ON history (sandbox, id);"

    "CREATE VIEW held_items AS"
    "  SELECT disk_item AS item FROM sandboxes UNION SELECT memory_item FROM sandboxes"
    "  UNION SELECT base_item FROM sandboxes"
    "  UNION SELECT disk_item FROM snapshots UNION SELECT memory_item FROM snapshots"
    "  UNION SELECT disk_item FROM templates UNION SELECT memory_item FROM templates;"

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
    "CREATE INDEX grants_of_secret ON grants (secret);"

    /*
     * Events, usage and totals are written by triggers, so that they change together with the
     * records that they follow, whoever changes those.
     */

    "CREATE INDEX sandboxes_up ON sandboxes (owner) WHERE state NOT IN ('stopped', 'failed');"
    "CREATE INDEX sandboxes_by_deadline ON sandboxes (expires_at) WHERE expires_at NOT NULL;"
    "CREATE INDEX sandboxes_by_deletion ON sandboxes (delete_at) WHERE delete_at NOT NULL;"
    "CREATE INDEX sandboxes_by_lease ON sandboxes (last_activity + lease) WHERE lease NOT NULL;"
    "CREATE INDEX sandboxes_in_order ON sandboxes (owner, created_at, id);"
    "CREATE INDEX sandboxes_by_state ON sandboxes (owner, state);"
    "CREATE INDEX snapshots_in_order ON snapshots (owner, created_at, id);"

    /* Labels again, in the order of a list. */
    "CREATE TABLE labelled (owner INTEGER, kind TEXT, name TEXT, value TEXT, created_at INTEGER,"
    "  id TEXT, PRIMARY KEY (owner, kind, name, value, created_at, id)) STRICT, WITHOUT ROWID;"
    "CREATE INDEX labelled_by_id ON labelled (id, name);"
    "CREATE VIEW subjects AS SELECT id, owner, 'sandboxes' AS kind, created_at FROM sandboxes"
    "  UNION ALL SELECT id, owner, 'snapshots', created_at FROM snapshots;"
    "CREATE TRIGGER label_added AFTER INSERT ON pairs WHEN new.kind = 'label' BEGIN"
    "  DELETE FROM labelled WHERE id = new.subject AND name = new.name;"
    "  INSERT INTO labelled SELECT owner, kind, new.name, new.value, created_at, id"
    "    FROM subjects WHERE id = new.subject; END;"
    "CREATE TRIGGER label_removed AFTER DELETE ON pairs WHEN old.kind = 'label' BEGIN"
    "  DELETE FROM labelled WHERE id = old.subject AND name = old.name; END;"

    /*
     * A max_* is NULL for the host's default, and -1 for none. spent is what the closed spans cost
     * in the month that begins at month. notice is what the owner has been told of the budget.
     */
    "CREATE TABLE accounts (owner INTEGER PRIMARY KEY REFERENCES owners,"
    "  max_running INTEGER, max_starts INTEGER, max_memory INTEGER, max_storage INTEGER,"
    "  max_budget REAL, disks INTEGER NOT NULL DEFAULT 0, snapshots INTEGER NOT NULL DEFAULT 0,"
    "  month INTEGER NOT NULL DEFAULT 0, spent REAL NOT NULL DEFAULT 0,"
    "  notice INTEGER NOT NULL DEFAULT 0, request_bytes INTEGER NOT NULL DEFAULT 0,"
    "  last_expired_event INTEGER NOT NULL DEFAULT 0) STRICT;"
    "CREATE TRIGGER owner_added AFTER INSERT ON owners BEGIN"
    "  INSERT INTO accounts (owner) VALUES (new.id); END;"
    "CREATE TABLE starts (owner INTEGER NOT NULL, time INTEGER NOT NULL) STRICT;"
    "CREATE INDEX starts_of_owner ON starts (owner, time);"

    /* A span is a stretch of running with one size, price (for an hour) and set of labels. */
    "CREATE TABLE prices (cpus INTEGER NOT NULL, memory INTEGER NOT NULL, price REAL NOT NULL)"
    "  STRICT;"
    "CREATE TABLE spans (id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, sandbox TEXT NOT NULL,"
    "  name TEXT NOT NULL, cpus INTEGER NOT NULL, memory INTEGER NOT NULL,"
    "  suspended INTEGER NOT NULL, labels TEXT NOT NULL, price REAL NOT NULL,"
    "  started_at INTEGER NOT NULL, ended_at INTEGER) STRICT;"
    "CREATE INDEX spans_of_owner ON spans (owner, ended_at);"
    "CREATE UNIQUE INDEX spans_open ON spans (sandbox) WHERE ended_at IS NULL;"
    "CREATE TRIGGER span_closed AFTER UPDATE OF ended_at ON spans WHEN old.ended_at IS NULL BEGIN"
    "  UPDATE accounts SET spent = 0, month = " MONTH_OF("new.ended_at")
    "    WHERE owner = new.owner AND month < " MONTH_OF("new.ended_at") ";"
    "  UPDATE accounts SET"
    "    spent = spent + new.price * max(new.ended_at - max(new.started_at, month), 0) / 3.6e9"
    "    WHERE owner = new.owner; END;"
    /* Inserting a sandbox's id ends its span, and begins another if it is still up. */
    "CREATE VIEW meter AS SELECT '' AS sandbox;"
    "CREATE TRIGGER meter_read INSTEAD OF INSERT ON meter BEGIN"
    "  UPDATE spans SET ended_at = max(" NOW ", started_at)"
    "    WHERE sandbox = new.sandbox AND ended_at IS NULL;"
    "  INSERT INTO spans (owner, sandbox, name, cpus, memory, suspended, labels, price, started_at)"
    "    SELECT owner, id, name, cpus, memory, state = 'suspended',"
    "    (SELECT json_group_object(name, value) FROM pairs"
    "      WHERE subject = s.id AND kind = 'label'),"
    "    coalesce((SELECT price FROM prices"
    "        WHERE cpus >= s.cpus AND memory >= s.memory ORDER BY cpus LIMIT 1),"
    "      (SELECT price * max(1.0 * s.cpus / cpus, 1.0 * s.memory / memory) FROM prices"
    "        ORDER BY cpus DESC LIMIT 1), 0), " NOW
    "    FROM sandboxes s WHERE id = new.sandbox AND state IN ('running', 'suspended'); END;"

    "CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER NOT NULL,"
    "  time INTEGER NOT NULL, type TEXT NOT NULL, sandbox TEXT, snapshot TEXT, name TEXT,"
    "  state TEXT, previous TEXT, reason TEXT, used REAL, budget REAL) STRICT;"
    "INSERT INTO sqlite_sequence VALUES ('events', 0);"
    "CREATE INDEX events_of_owner ON events (owner);"
    "CREATE INDEX events_of_sandbox ON events (sandbox);"
    "CREATE TABLE tallies (type TEXT PRIMARY KEY, count INTEGER NOT NULL) STRICT, WITHOUT ROWID;"
    "CREATE TRIGGER event_added AFTER INSERT ON events BEGIN"
    "  INSERT INTO tallies VALUES (new.type, 1) ON CONFLICT DO UPDATE SET count = count + 1; END;"
    "CREATE TRIGGER event_expired AFTER DELETE ON events BEGIN"
    "  UPDATE accounts SET last_expired_event = max(last_expired_event, old.id)"
    "    WHERE owner = old.owner; END;"

    "CREATE TRIGGER sandbox_counted AFTER INSERT ON sandboxes BEGIN"
    "  UPDATE accounts SET disks = disks + new.disk WHERE owner = new.owner;"
    "  INSERT INTO meter VALUES (new.id);"
    "  INSERT INTO events (owner, time, type, sandbox, name, state)"
    "    VALUES (new.owner, " NOW ", 'sandbox.created', new.id, new.name, new.state); END;"
    "CREATE TRIGGER sandbox_resized AFTER UPDATE OF disk ON sandboxes"
    "  WHEN new.disk != old.disk BEGIN"
    "  UPDATE accounts SET disks = disks + new.disk - old.disk WHERE owner = new.owner; END;"
    "CREATE TRIGGER sandbox_changed AFTER UPDATE OF state ON sandboxes"
    "  WHEN new.state != old.state BEGIN"
    "  INSERT INTO meter VALUES (new.id);"
    "  INSERT INTO events (owner, time, type, sandbox, name, state, previous, reason) VALUES"
    "    (new.owner, " NOW ", 'sandbox.' || new.state, new.id, new.name, new.state, old.state,"
    "    CASE WHEN new.state = 'failed' THEN new.reason"
    "      WHEN new.state IN ('stopping', 'stopped')"
    "      THEN coalesce(nullif(new.stop_cause, 'cold'), 'user') END); END;"
    "CREATE TRIGGER sandbox_uncounted AFTER DELETE ON sandboxes BEGIN"
    "  UPDATE accounts SET disks = disks - old.disk WHERE owner = old.owner;"
    "  INSERT INTO meter VALUES (old.id);"
    "  INSERT INTO events (owner, time, type, sandbox, name, previous, reason) VALUES"
    "    (old.owner, " NOW ", 'sandbox.deleted', old.id, old.name, old.state,"
    "    CASE WHEN old.abandoned THEN 'failed' WHEN old.delete_at <= " NOW " + 1000 THEN 'expired'"
    "      WHEN old.last_activity + old.lease <= " NOW " + 1000 THEN 'lease' ELSE 'user' END); END;"
    "CREATE TRIGGER snapshot_counted AFTER INSERT ON snapshots BEGIN"
    "  UPDATE accounts SET snapshots = snapshots + coalesce(new.disk_used, 0)"
    "    WHERE owner = new.owner;"
    "  INSERT INTO events (owner, time, type, sandbox, snapshot, name)"
    "    VALUES (new.owner, " NOW ", 'snapshot.created', new.sandbox, new.id, new.name); END;"
    "CREATE TRIGGER snapshot_uncounted AFTER DELETE ON snapshots BEGIN"
    "  UPDATE accounts SET snapshots = snapshots - coalesce(old.disk_used, 0)"
    "    WHERE owner = old.owner;"
    "  INSERT INTO events (owner, time, type, sandbox, snapshot, name)"
    "    VALUES (old.owner, " NOW ", 'snapshot.deleted', old.sandbox, old.id, old.name); END;"

    /*
     * Calls with an idempotency key. made is a batch or a snapshot. A command has instead a claim,
     * its holder, and the first claim, in errand. A result is a little-endian GVariant of type
     * v, in base64, in parts.
     */
    "CREATE TABLE requests (id INTEGER PRIMARY KEY AUTOINCREMENT, owner INTEGER NOT NULL,"
    "  realm TEXT NOT NULL, key TEXT NOT NULL, digest TEXT NOT NULL, sandbox TEXT,"
    "  sandbox_name TEXT, owner_access INTEGER NOT NULL, created_at INTEGER NOT NULL,"
    "  made TEXT, claim TEXT, holder TEXT, errand TEXT,"
    "  done INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL, UNIQUE (owner, realm, key)) STRICT;"
    "CREATE INDEX requests_by_made ON requests (made) WHERE made NOT NULL;"
    "CREATE UNIQUE INDEX requests_by_claim ON requests (claim) WHERE claim NOT NULL;"
    "CREATE TABLE results (request INTEGER NOT NULL REFERENCES requests ON DELETE CASCADE,"
    "  part INTEGER NOT NULL, text TEXT NOT NULL, PRIMARY KEY (request, part)) STRICT;"
    "CREATE TRIGGER request_added AFTER INSERT ON requests BEGIN"
    "  UPDATE accounts SET request_bytes = request_bytes + new.bytes WHERE owner = new.owner; END;"
    "CREATE TRIGGER request_grew AFTER UPDATE OF bytes ON requests BEGIN"
    "  UPDATE accounts SET request_bytes = request_bytes + new.bytes - old.bytes"
    "    WHERE owner = new.owner; END;"
    "CREATE TRIGGER request_removed AFTER DELETE ON requests BEGIN"
    "  UPDATE accounts SET request_bytes = request_bytes - old.bytes WHERE owner = old.owner; END;",

    /* Version 5. */
    "ALTER TABLE sandboxes ADD lease_from INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE sandboxes ADD stopped_unfrozen INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE sandboxes ADD stopped_starting INTEGER NOT NULL DEFAULT 0;"
    /* Version 4 kept it only while a sandbox ran. */
    "UPDATE instance SET alive_at = " NOW
    "  WHERE NOT EXISTS (SELECT 1 FROM spans WHERE ended_at IS NULL);"
    "DROP TRIGGER sandbox_changed;"
    "CREATE TRIGGER sandbox_changed AFTER UPDATE OF state ON sandboxes"
    "  WHEN new.state != old.state BEGIN"
    "  INSERT INTO meter VALUES (new.id);"
    "  INSERT INTO events (owner, time, type, sandbox, name, state, previous, reason) VALUES"
    "    (new.owner, " NOW ", 'sandbox.' || new.state, new.id, new.name, new.state, old.state,"
    "    CASE WHEN new.state = 'failed' THEN new.reason"
    "      WHEN new.state = 'suspended' THEN new.stop_cause"
    "      WHEN new.state IN ('stopping', 'stopped')"
    "      THEN coalesce(nullif(new.stop_cause, 'cold'), 'user') END); END;"
    "DROP TRIGGER sandbox_uncounted;"
    "CREATE TRIGGER sandbox_uncounted AFTER DELETE ON sandboxes BEGIN"
    "  UPDATE accounts SET disks = disks - old.disk WHERE owner = old.owner;"
    "  INSERT INTO meter VALUES (old.id);"
    "  INSERT INTO events (owner, time, type, sandbox, name, previous, reason) VALUES"
    "    (old.owner, " NOW ", 'sandbox.deleted', old.id, old.name, old.state,"
    "    CASE WHEN old.abandoned THEN 'failed' WHEN old.delete_at <= " NOW " + 1000 THEN 'expired'"
    "      WHEN max(old.last_activity, old.lease_from) + old.lease <= " NOW " + 1000 THEN 'lease'"
    "      ELSE 'user' END); END;",

    /* Version 6. */
    "ALTER TABLE snapshots ADD made_by TEXT NOT NULL DEFAULT 'owner';"
    "UPDATE snapshots SET made_by = 'guest'"
    "  WHERE EXISTS (SELECT 1 FROM history h WHERE h.sandbox = snapshots.sandbox"
    "    AND action = 'snapshot' AND detail = snapshots.name AND time >= snapshots.created_at"
    "    AND guest = h.sandbox)"
    "  AND sandbox NOT IN (SELECT id FROM sandboxes WHERE access = 'owner');"
    "CREATE INDEX snapshots_of_guests ON snapshots (owner, sandbox) WHERE made_by = 'guest';"
    "ALTER TABLE accounts ADD max_snapshots INTEGER;"
    "ALTER TABLE accounts ADD snapshot_count INTEGER NOT NULL DEFAULT 0;"
    "UPDATE accounts SET"
    "  snapshot_count = (SELECT count(*) FROM snapshots s WHERE s.owner = accounts.owner);"
    "CREATE TRIGGER snapshot_count_rose AFTER INSERT ON snapshots BEGIN"
    "  UPDATE accounts SET snapshot_count = snapshot_count + 1 WHERE owner = new.owner; END;"
    "CREATE TRIGGER snapshot_count_fell AFTER DELETE ON snapshots BEGIN"
    "  UPDATE accounts SET snapshot_count = snapshot_count - 1 WHERE owner = old.owner; END;"

    /* The names of an owner's deleted snapshots, which a guest may not take for 90 days. */
    "CREATE TABLE former_names (owner INTEGER, name TEXT, expires_at INTEGER NOT NULL,"
    "  PRIMARY KEY (owner, name)) STRICT, WITHOUT ROWID;"
    "CREATE INDEX former_names_by_expiry ON former_names (expires_at);"
    "CREATE TRIGGER snapshot_name_freed AFTER DELETE ON snapshots WHEN old.made_by = 'owner' BEGIN"
    "  DELETE FROM former_names WHERE expires_at <= " NOW ";"
    "  INSERT OR REPLACE INTO former_names"
    "    VALUES (old.owner, old.name, " NOW " + 90 * 86400 * 1000000); END;"

    /* A command's output goes with its sandbox. Part -1 is its result without that. */
    "CREATE INDEX commands_of_sandbox ON requests (sandbox) WHERE errand NOT NULL;"
    "CREATE TRIGGER sandbox_output_deleted AFTER DELETE ON sandboxes BEGIN"
    "  DELETE FROM results WHERE part >= 0"
    "    AND request IN (SELECT id FROM requests WHERE sandbox = old.id AND errand NOT NULL);"
    "  UPDATE requests SET bytes = 512 WHERE sandbox = old.id AND errand NOT NULL; END;"
    "DELETE FROM results WHERE request IN (SELECT id FROM requests"
    "  WHERE errand NOT NULL AND sandbox NOT IN (SELECT id FROM sandboxes));"
    "UPDATE requests SET bytes = 512"
    "  WHERE errand NOT NULL AND sandbox NOT IN (SELECT id FROM sandboxes);"

    "ALTER TABLE history ADD redacted INTEGER NOT NULL DEFAULT 0;"
    "CREATE INDEX ports_by_token ON ports (substr(token, 1, 8));",

    /* Version 7: whether its owner was in the group croft when it was made; NULL until looked up. */
    "ALTER TABLE keys ADD of_member INTEGER;",

    /*
     * Version 8: owners' images. key is the name's one spelling. maker is empty, or marks what an
     * MCP client made. config is the "config" of an OCI configuration.
     */
    "CREATE TABLE images (owner INTEGER NOT NULL REFERENCES owners, key TEXT NOT NULL,"
    "  name TEXT NOT NULL, maker TEXT NOT NULL, kind TEXT NOT NULL, source TEXT, digest TEXT,"
    "  config TEXT, layers INTEGER NOT NULL, build TEXT, disk_item TEXT NOT NULL, memory_item TEXT,"
    "  cpus INTEGER NOT NULL, memory INTEGER NOT NULL, disk INTEGER NOT NULL,"
    "  disk_used INTEGER NOT NULL, created_at INTEGER NOT NULL, PRIMARY KEY (owner, key)) STRICT;"
    "CREATE INDEX images_by_disk ON images (disk_item);"
    "CREATE TABLE build_caches (owner INTEGER NOT NULL REFERENCES owners, maker TEXT NOT NULL,"
    "  family TEXT NOT NULL, key TEXT NOT NULL, disk_item TEXT NOT NULL,"
    "  last_used INTEGER NOT NULL, PRIMARY KEY (owner, maker, family, key)) STRICT;"
    /* What an owner's images and caches take together. */
    "ALTER TABLE accounts ADD images INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE templates ADD disk_used INTEGER NOT NULL DEFAULT 0;"
    "DROP VIEW held_items;"
    "CREATE VIEW held_items AS"
    "  SELECT disk_item AS item FROM sandboxes UNION SELECT memory_item FROM sandboxes"
    "  UNION SELECT base_item FROM sandboxes"
    "  UNION SELECT disk_item FROM snapshots UNION SELECT memory_item FROM snapshots"
    "  UNION SELECT disk_item FROM templates UNION SELECT memory_item FROM templates"
    "  UNION SELECT disk_item FROM images UNION SELECT memory_item FROM images"
    "  UNION SELECT disk_item FROM build_caches;"

    /* A build's sandbox has the build's id. Its owner does not see it, or its events. */
    "CREATE TABLE builds (id TEXT PRIMARY KEY, owner INTEGER NOT NULL REFERENCES owners,"
    "  maker TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, source TEXT,"
    "  state TEXT NOT NULL, step TEXT, done INTEGER, total INTEGER, unit TEXT,"
    "  error TEXT, message TEXT, created_at INTEGER NOT NULL, ended_at INTEGER) STRICT;"
    "CREATE INDEX builds_of_owner ON builds (owner, ended_at);"
    "CREATE TABLE build_lines (build TEXT NOT NULL REFERENCES builds ON DELETE CASCADE,"
    "  number INTEGER NOT NULL, time INTEGER NOT NULL, text TEXT NOT NULL,"
    "  PRIMARY KEY (build, number)) STRICT, WITHOUT ROWID;"
    "CREATE TRIGGER event_of_build BEFORE INSERT ON events"
    "  WHEN new.sandbox IN (SELECT id FROM builds) BEGIN SELECT RAISE(IGNORE); END;"

    "CREATE TABLE registries (owner INTEGER NOT NULL REFERENCES owners, name TEXT NOT NULL,"
    "  username TEXT NOT NULL, password TEXT NOT NULL, created_at INTEGER NOT NULL,"
    "  PRIMARY KEY (owner, name)) STRICT;",

    /*
     * Version 9: volumes. maker is as for images. A volume that has been deleted has no name, and
     * its row stays until its files are gone. Its size counts with its owner's disks.
     */
    "CREATE TABLE volumes (id TEXT PRIMARY KEY, owner INTEGER NOT NULL REFERENCES owners,"
    "  name TEXT, maker TEXT NOT NULL, size INTEGER NOT NULL, created_at INTEGER NOT NULL,"
    "  for_e2b INTEGER NOT NULL DEFAULT 0, UNIQUE (owner, name)) STRICT;"
    "CREATE TABLE mounts (sandbox TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,"
    "  volume TEXT NOT NULL REFERENCES volumes, path TEXT NOT NULL, read_only INTEGER NOT NULL,"
    "  PRIMARY KEY (sandbox, volume)) STRICT;"
    "CREATE INDEX mounts_of_volume ON mounts (volume);"
    "CREATE TRIGGER volume_counted AFTER INSERT ON volumes BEGIN"
    "  UPDATE accounts SET disks = disks + new.size WHERE owner = new.owner; END;"
    "CREATE TRIGGER volume_resized AFTER UPDATE OF size ON volumes BEGIN"
    "  UPDATE accounts SET disks = disks + new.size - old.size WHERE owner = new.owner; END;"
    "CREATE TRIGGER volume_uncounted AFTER DELETE ON volumes BEGIN"
    "  UPDATE accounts SET disks = disks - old.size WHERE owner = old.owner; END;"

    /* How often an OAuth client has refreshed its tokens for this key, and when it last did. */
    "ALTER TABLE keys ADD refreshes INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE keys ADD refreshed_at INTEGER;"

    "ALTER TABLE sandboxes ADD auto_resume INTEGER;"
    "ALTER TABLE sandboxes ADD ttl_drops_memory INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE sandboxes ADD retention INTEGER;"
    /* Whether it is stopped, and not merely until the host has room for it or it is used. */
    "ALTER TABLE sandboxes ADD at_rest INTEGER AS"
    "  (state = 'stopped' AND coalesce(stop_cause, '') NOT IN ('idle', 'host', 'memory'));"
    "CREATE TRIGGER sandbox_retained AFTER UPDATE OF state, stop_cause ON sandboxes"
    "  WHEN new.retention NOT NULL AND new.at_rest != old.at_rest BEGIN"
    "  UPDATE sandboxes SET delete_at = iif(at_rest, " NOW " + retention, NULL)"
    "    WHERE id = new.id; END;"
    "ALTER TABLE ports ADD host_header TEXT;"
    "ALTER TABLE ports ADD https_ports TEXT;"
    /* The keys from which a sandbox's access tokens were derived. */
    "CREATE TABLE access_tokens (sandbox TEXT REFERENCES sandboxes ON DELETE CASCADE,"
    "  key TEXT REFERENCES keys ON DELETE CASCADE, PRIMARY KEY (sandbox, key))"
    "  STRICT, WITHOUT ROWID;"
    "CREATE INDEX access_tokens_of_key ON access_tokens (key);",

    /* Version 10: clusters. */
    "ALTER TABLE instance ADD joined INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE sandboxes ADD epoch INTEGER NOT NULL DEFAULT 1;"
    "CREATE INDEX owners_by_name ON owners (name);"

    /*
     * The events of a cluster, of which each host has a copy. local_id is the id in its host's own
     * events. In event_log, revision is how far etcd has been read, last_id the highest id given,
     * and published this host's last own event there. It was last alone for the own ids from
     * alone_from to alone_to.
     */
    "CREATE TABLE cluster_events (id INTEGER PRIMARY KEY, host TEXT NOT NULL,"
    "  local_id INTEGER NOT NULL, owner TEXT NOT NULL, time INTEGER NOT NULL, type TEXT NOT NULL,"
    "  sandbox TEXT, snapshot TEXT, name TEXT, state TEXT, previous TEXT, reason TEXT, used REAL,"
    "  budget REAL) STRICT;"
    "CREATE INDEX cluster_events_of_owner ON cluster_events (owner);"
    "CREATE INDEX cluster_events_of_sandbox ON cluster_events (sandbox);"
    "CREATE TABLE event_log (revision INTEGER NOT NULL, last_id INTEGER NOT NULL,"
    "  count INTEGER NOT NULL, published INTEGER NOT NULL, alone_from INTEGER NOT NULL,"
    "  alone_to INTEGER NOT NULL) STRICT;"
    "INSERT INTO event_log VALUES (0, 0, 0, 0, 0, 0);"
    "CREATE TABLE expired_cluster_events (owner TEXT PRIMARY KEY, id INTEGER NOT NULL) STRICT;"
    "CREATE TRIGGER cluster_event_added AFTER INSERT ON cluster_events BEGIN"
    "  UPDATE event_log SET count = count + 1; END;"
    "CREATE TRIGGER cluster_event_expired AFTER DELETE ON cluster_events BEGIN"
    "  UPDATE event_log SET count = count - 1;"
    "  INSERT INTO expired_cluster_events VALUES (old.owner, old.id)"
    "    ON CONFLICT DO UPDATE SET id = max(id, old.id); END;"

    /*
     * Copies of other hosts' spans. origin is that host's instance, source the host that the copy
     * is taken from, and as_of the time up to which it is whole, or 0.
     */
    "CREATE TABLE usage_copies (origin TEXT PRIMARY KEY, source TEXT NOT NULL,"
    "  as_of INTEGER NOT NULL) STRICT;"
    "CREATE TABLE copied_spans (origin TEXT NOT NULL REFERENCES usage_copies ON DELETE CASCADE,"
    "  id INTEGER NOT NULL, owner TEXT NOT NULL, sandbox TEXT NOT NULL, name TEXT NOT NULL,"
    "  cpus INTEGER NOT NULL, memory INTEGER NOT NULL, suspended INTEGER NOT NULL,"
    "  labels TEXT NOT NULL, price REAL NOT NULL, started_at INTEGER NOT NULL, ended_at INTEGER,"
    "  PRIMARY KEY (origin, id)) STRICT, WITHOUT ROWID;"
    "CREATE INDEX copied_spans_by_end ON copied_spans (origin, ended_at);"

    /* Set for a copy of an image that another host keeps, and counts. */
    "ALTER TABLE images ADD used_at INTEGER;"
    /*
     * The images here that the cluster's catalogue has had, as of a revision. Owner 0 is the
     * administrator.
     */
    "CREATE TABLE published_images (owner INTEGER, key TEXT, item TEXT, revision INTEGER NOT NULL,"
    "  PRIMARY KEY (owner, key, item)) STRICT, WITHOUT ROWID;"
    /* What moved sandboxes stood on. */
    "CREATE TABLE kept_items (item TEXT PRIMARY KEY, used_at INTEGER NOT NULL)"
    "  STRICT, WITHOUT ROWID;"
    /* Other hosts' snapshots whose items are here. Their variables and lineage are too. */
    "CREATE TABLE snapshot_copies (id TEXT PRIMARY KEY, disk_item TEXT NOT NULL, memory_item TEXT,"
    "  used_at INTEGER NOT NULL) STRICT;"
    "CREATE TRIGGER snapshot_copy_deleted AFTER DELETE ON snapshot_copies BEGIN"
    "  DELETE FROM pairs WHERE subject = old.id; DELETE FROM lineage WHERE subject = old.id; END;"
    "CREATE TRIGGER snapshot_arrived BEFORE INSERT ON snapshots BEGIN"
    "  DELETE FROM snapshot_copies WHERE id = new.id; END;"
    "DROP VIEW held_items;"
    "CREATE VIEW held_items AS"
    "  SELECT disk_item AS item FROM sandboxes UNION SELECT memory_item FROM sandboxes"
    "  UNION SELECT base_item FROM sandboxes"
    "  UNION SELECT disk_item FROM snapshots UNION SELECT memory_item FROM snapshots"
    "  UNION SELECT disk_item FROM templates UNION SELECT memory_item FROM templates"
    "  UNION SELECT disk_item FROM images UNION SELECT memory_item FROM images"
    "  UNION SELECT disk_item FROM build_caches UNION SELECT item FROM kept_items"
    "  UNION SELECT disk_item FROM snapshot_copies UNION SELECT memory_item FROM snapshot_copies;"

    /* For another host's volume, the last two columns say which, and where it was last found. */
    "ALTER TABLE mounts RENAME TO old_mounts;"
    "CREATE TABLE mounts (sandbox TEXT NOT NULL REFERENCES sandboxes ON DELETE CASCADE,"
    "  volume TEXT NOT NULL, path TEXT NOT NULL, read_only INTEGER NOT NULL, volume_name TEXT,"
    "  volume_host TEXT, PRIMARY KEY (sandbox, volume)) STRICT;"
    "INSERT INTO mounts (sandbox, volume, path, read_only)"
    "  SELECT sandbox, volume, path, read_only FROM old_mounts ORDER BY rowid;"
    "DROP TABLE old_mounts;"
    "CREATE INDEX mounts_of_volume ON mounts (volume);"
    /* The other hosts whose sandboxes may have a volume. */
    "CREATE TABLE volume_hosts (volume TEXT REFERENCES volumes ON DELETE CASCADE, host TEXT,"
    "  PRIMARY KEY (volume, host)) STRICT, WITHOUT ROWID;"
    /* Locks on other hosts' volumes that are yet to be released. */
    "CREATE TABLE lock_releases (volume TEXT, sandbox TEXT, PRIMARY KEY (volume, sandbox))"
    "  STRICT, WITHOUT ROWID;"

    /* A sandbox that must not run here until the directory has said where it belongs. */
    "CREATE TABLE transits (sandbox TEXT PRIMARY KEY, role TEXT NOT NULL, peer TEXT NOT NULL,"
    "  revision INTEGER NOT NULL) STRICT, WITHOUT ROWID;"
    "CREATE TRIGGER event_in_transit BEFORE INSERT ON events"
    "  WHEN coalesce(new.snapshot, new.sandbox) IN (SELECT sandbox FROM transits) BEGIN"
    "  SELECT RAISE(IGNORE); END;"
    "CREATE INDEX sandboxes_stopped_to_move ON sandboxes (id) WHERE stop_cause = 'move';"
    "DROP TRIGGER sandbox_retained;"
    "ALTER TABLE sandboxes DROP at_rest;"
    "ALTER TABLE sandboxes ADD at_rest INTEGER AS"
    "  (state = 'stopped' AND coalesce(stop_cause, '') NOT IN ('idle', 'host', 'memory', 'move'));"
    "CREATE TRIGGER sandbox_retained AFTER UPDATE OF state, stop_cause ON sandboxes"
    "  WHEN new.retention NOT NULL AND new.at_rest != old.at_rest BEGIN"
    "  UPDATE sandboxes SET delete_at = iif(at_rest, " NOW " + retention, NULL)"
    "    WHERE id = new.id; END;"

    /* Copies in S3. Triggers count each change of the record, and each of the disk or memory. */
    "CREATE TABLE copies (subject TEXT PRIMARY KEY, changes INTEGER NOT NULL DEFAULT 1,"
    "  copied_changes INTEGER NOT NULL DEFAULT 0, runs INTEGER NOT NULL DEFAULT 1,"
    "  copied_runs INTEGER NOT NULL DEFAULT 0, vouched INTEGER NOT NULL DEFAULT 0,"
    "  copied_at INTEGER, contents TEXT) STRICT;"
    "CREATE TABLE copy_objects (name TEXT PRIMARY KEY, item TEXT, parent TEXT) STRICT;"
    "CREATE INDEX copy_objects_by_item ON copy_objects (item);"
    "CREATE TABLE copy_uses (subject TEXT NOT NULL REFERENCES copies ON DELETE CASCADE,"
    "  object TEXT NOT NULL, PRIMARY KEY (subject, object)) STRICT, WITHOUT ROWID;"
    "CREATE INDEX copy_uses_of_object ON copy_uses (object);"
    "CREATE TRIGGER copy_outrun AFTER UPDATE OF machine, disk_item, memory_item ON sandboxes"
    "  WHEN new.machine IS NOT old.machine OR new.disk_item IS NOT old.disk_item"
    "    OR new.memory_item IS NOT old.memory_item BEGIN"
    "  UPDATE copies SET runs = runs + 1 WHERE subject = new.id; END;"
    "CREATE TRIGGER copy_of_sandbox_changed AFTER UPDATE OF name, stop_cause, isolated, no_env,"
    "  idle_stop, expires_at, delete_at, networks, egress, auto_resume, ttl_drops_memory, retention"
    "  ON sandboxes BEGIN UPDATE copies SET changes = changes + 1 WHERE subject = new.id; END;"
    "CREATE TRIGGER copy_of_snapshot_changed AFTER UPDATE ON snapshots BEGIN"
    "  UPDATE copies SET changes = changes + 1 WHERE subject = new.id; END;"
    NOTE_COPIES("pairs", "subject")
    NOTE_COPIES("ports", "sandbox")
    NOTE_COPIES("grants", "sandbox")
    NOTE_COPIES("mounts", "sandbox")
    NOTE_COPIES("access_tokens", "sandbox")

    /*
     * A key's sandbox may be on another host. So in a cluster a deletion is only noted, until the
     * directory has said whether the sandbox is gone or has moved.
     */
    "DROP INDEX keys_of_sandbox;"
    "ALTER TABLE keys RENAME sandbox TO old_sandbox;"
    "ALTER TABLE keys ADD sandbox TEXT;"
    "UPDATE keys SET sandbox = old_sandbox;"
    "ALTER TABLE keys DROP old_sandbox;"
    "CREATE INDEX keys_of_sandbox ON keys (sandbox);"
    "CREATE TABLE departures (sandbox TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;"
    "CREATE TRIGGER sandbox_keys_deleted AFTER DELETE ON sandboxes"
    "  WHEN EXISTS (SELECT 1 FROM keys WHERE sandbox = old.id) BEGIN"
    "  INSERT OR IGNORE INTO departures SELECT old.id FROM instance WHERE joined;"
    "  DELETE FROM keys WHERE sandbox = old.id AND NOT (SELECT joined FROM instance); END;"
    /*
     * signer is the secret of a key's tokens, and voucher the instance that judges of_member; NULL
     * is this host's. cluster marks a key that a cluster has had.
     */
    "ALTER TABLE keys ADD signer TEXT;"
    "ALTER TABLE keys ADD voucher TEXT;"
    "ALTER TABLE keys ADD cluster TEXT;"
    /*
     * The revisions in etcd of the last change to any account, and to each. barred_by has the
     * instances on which the owner has left the group croft. announced is the notice that the
     * cluster has been told of.
     */
    "ALTER TABLE instance ADD accounts_revision INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE accounts ADD revision INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE accounts ADD barred_by TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE accounts ADD announced INTEGER NOT NULL DEFAULT 0;"
    /* What each instance has said of an owner's spending, and the last budget event of each type. */
    "CREATE TABLE spending (owner INTEGER, source TEXT, month INTEGER NOT NULL,"
    "  spent REAL NOT NULL, PRIMARY KEY (owner, source)) STRICT, WITHOUT ROWID;"
    "CREATE TABLE budget_notices (owner INTEGER, type TEXT, month INTEGER NOT NULL,"
    "  budget REAL NOT NULL, used REAL NOT NULL, source TEXT NOT NULL, PRIMARY KEY (owner, type))"
    "  STRICT, WITHOUT ROWID;"
    /*
     * This host may use amount of a limit, while that limit is of_limit. held is what etcd counts
     * for it. What moves away takes its part along.
     */
    "CREATE TABLE slices (owner INTEGER, quota INTEGER, amount INTEGER NOT NULL,"
    "  held INTEGER NOT NULL, of_limit INTEGER NOT NULL, PRIMARY KEY (owner, quota))"
    "  STRICT, WITHOUT ROWID;"
    "CREATE TRIGGER slices_moved AFTER DELETE ON sandboxes"
    "  WHEN old.id IN (SELECT sandbox FROM transits) BEGIN"
    "  UPDATE slices SET amount = 0 WHERE owner = old.owner; END;",
    NULL,
};
/* clang-format on */
