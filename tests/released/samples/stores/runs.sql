PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE checkpoints (
            run TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (run, number));
INSERT INTO "checkpoints" VALUES('30d602c5-6ec7-42e0-9fd1-e8750382cfb8',0,'{"texts":[],"attempts":[],"context":[{"payload":"one"},{}]}');
INSERT INTO "checkpoints" VALUES('30d602c5-6ec7-42e0-9fd1-e8750382cfb8',1,'{"texts":[],"attempts":[[["","start",1],{"payload":"one","source":"manual","user_id":null,"group_id":0,"message":"one","message_type":"private","raw":null,"timestamp":0,"token":null},null]],"begun":[["","first",1]]}');
INSERT INTO "checkpoints" VALUES('30d602c5-6ec7-42e0-9fd1-e8750382cfb8',2,'{"texts":[],"attempts":[[["","first",1],{"response":"first reply","usage":{"prompt_tokens":1,"completion_tokens":2,"total_tokens":3,"provider":"openai"},"tool_calls":[],"parsed":null,"success":true,"error":null},null]],"begun":[]}');
INSERT INTO "checkpoints" VALUES('30d602c5-6ec7-42e0-9fd1-e8750382cfb8',3,'{"texts":[],"attempts":[],"begun":[["","note",1]]}');
INSERT INTO "checkpoints" VALUES('30d602c5-6ec7-42e0-9fd1-e8750382cfb8',4,'{"texts":[],"attempts":[[["","note",1],{"noted":{"$":"tuple","v":[{"$":"tuple","v":["first reply"]},{"$":"secrets","v":["","SHOP_KEY"," ","SHOP_API_KEY",""]}]}},{"failure":null,"changes":[{"heard":{"$":"tuple","v":["first reply"]}},[]],"held":null,"partial":false}]],"begun":[]}');
INSERT INTO "checkpoints" VALUES('30d602c5-6ec7-42e0-9fd1-e8750382cfb8',5,'{"texts":[],"attempts":[],"begun":[["","pause",1]]}');
CREATE TABLE runs (
            id TEXT PRIMARY KEY, bundle TEXT NOT NULL, started REAL NOT NULL,
            finished REAL, status TEXT, settings TEXT NOT NULL);
INSERT INTO "runs" VALUES('30d602c5-6ec7-42e0-9fd1-e8750382cfb8','"SAMPLES/counter.agrc"',1.79877431910667133331e+09,NULL,NULL,'{"flow": "0ccd62c3eab5de6db3d2b2d8f2b95f8c1e83c24a78cc05bf75fa66576667d7cf", "concurrency": 32, "taped": true, "tape": {"path": "SAMPLES/counter.tape.yaml", "digest": "123:3001966871"}}');
CREATE INDEX runs_by_finish ON runs (finished);
COMMIT;
