PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE memory (
            bundle TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
            PRIMARY KEY (bundle, key));
INSERT INTO "memory" VALUES('"SAMPLES/keeper.agrc"','"stock"','{"$": "dict", "v": [["tins", {"$": "tuple", "v": [1, {"$": "bytes", "v": "eA=="}, {"$": "set", "v": [2]}]}], [3, [null, 2.5, "Gr\u00fc\u00dfe"]]]}');
COMMIT;
