PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE memory (
            bundle TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
            PRIMARY KEY (bundle, key));
INSERT INTO "memory" VALUES('"SAMPLES/chats.agrc"','"last_ann"','"one"');
INSERT INTO "memory" VALUES('"SAMPLES/chats.agrc"','"last_bob"','"two"');
COMMIT;
