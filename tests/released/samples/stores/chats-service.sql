PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE conversation (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL);
INSERT INTO "conversation" VALUES(1,'[{"_session_first_run": false, "ann": [{"role": "user", "content": "one"}, {"role": "assistant", "content": "[''one''], last None, turn 1"}], "turns": {"ann": 1, "bob": 1}, "last_user": "bob", "bob": [{"role": "user", "content": "two"}, {"role": "assistant", "content": "[''two''], last None, turn 1"}]}, {"start": {"payload": {"user_id": "bob", "message": "two"}, "source": "webhook", "user_id": "bob", "group_id": 0, "message": "two", "message_type": "private", "raw": {"user_id": "bob", "message": "two"}, "timestamp": 1798802028, "token": null}, "ask": {"messages": [{"role": "user", "content": "two"}]}, "read": {"value": null, "success": false}, "model": {"text": "[''two''], last None, turn 1"}, "keep": {"messages": [{"role": "user", "content": "two"}, {"role": "assistant", "content": "[''two''], last None, turn 1"}]}, "write": {"value": "two", "success": true}, "out": {"message": "[''two''], last None, turn 1", "data": null}}]');
CREATE TABLE events (
            id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, key TEXT UNIQUE,
            body TEXT, run TEXT NOT NULL, starts INTEGER NOT NULL DEFAULT 0,
            status TEXT, outcome TEXT);
INSERT INTO "events" VALUES(1,'"webhook"','"/webhook one"',NULL,'69465085-a836-4da6-bb27-73d61b1e9d2e',1,'success','["[''one''], last None, turn 1", null]');
INSERT INTO "events" VALUES(2,'"webhook"','"/webhook two"',NULL,'4b0ba587-f19f-4e49-8925-489520cc3407',1,'success','["[''two''], last None, turn 1", null]');
INSERT INTO "events" VALUES(3,'"webhook"','"/webhook three"','{"user_id": "ann", "message": "three", "source": "webhook", "webhook_path": "/webhook", "timestamp": 1798802028, "payload": {"user_id": "ann", "message": "three"}}','febcb025-0f0a-4a21-ad9a-85f911465520',1,NULL,NULL);
INSERT INTO "events" VALUES(4,'"webhook"','"/webhook four"','{"user_id": "bob", "message": "four", "source": "webhook", "webhook_path": "/webhook", "timestamp": 1798802028, "payload": {"user_id": "bob", "message": "four"}}','d2a29d24-8695-4fda-b542-95203f44b772',0,NULL,NULL);
INSERT INTO "events" VALUES(5,'"webhook"','"/webhook five"','{"user_id": "ann", "message": "five", "source": "webhook", "webhook_path": "/webhook", "timestamp": 1798802028, "payload": {"user_id": "ann", "message": "five"}}','f705e2a7-9958-4ff0-8eed-1c71017f1586',0,NULL,NULL);
CREATE INDEX waiting_events ON events (id) WHERE status IS NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('events',5);
COMMIT;
