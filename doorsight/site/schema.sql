-- The site's record. Everything refers to a person by an id that is never used again; a name is only a column.
-- Times are seconds since 1970. Deleting a person's row deletes all that is about them.

CREATE TABLE settings (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    people TEXT NOT NULL DEFAULT 'people',  -- the folder of photos
    origin TEXT NOT NULL DEFAULT '',        -- where the site was last trained; a copy can tell by this that it is one
    workstation_key TEXT,                   -- if it was named with --keys
    timezone TEXT,                          -- noted with the first rule that has times, so that a laptop can travel
    default_rules TEXT NOT NULL DEFAULT '[]' CHECK (json_valid(default_rules)),  -- for those who have none
    lockdown INTEGER NOT NULL DEFAULT 0 CHECK (lockdown IN (0, 1)),  -- at every door
    history_days INTEGER NOT NULL DEFAULT 365 CHECK (history_days BETWEEN 1 AND 36500),
    page_origin TEXT,                       -- where admins' devices reach the page, for their sign-in links
    roster_layout TEXT CHECK (roster_layout IS NULL OR json_valid(roster_layout))
);
INSERT INTO settings (only_row) VALUES (1);

-- People ---------------------------------------------------------------------------------------------------------------

-- Four separate facts decide whether someone may enter: removed, suspended, lapsed, and their rules.
CREATE TABLE people (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL CHECK (length(name) BETWEEN 1 AND 100),
    folded TEXT NOT NULL,  -- equal for the spellings of one name, such as "Bo Berg" and "bo  berg"
    removed INTEGER NOT NULL DEFAULT 0 CHECK (removed IN (0, 1)),
    suspended INTEGER NOT NULL DEFAULT 0 CHECK (suspended IN (0, 1)),
    lapsed INTEGER NOT NULL DEFAULT 0 CHECK (lapsed IN (0, 1)),
    rules TEXT NOT NULL DEFAULT '[]' CHECK (json_valid(rules)),
    had_key INTEGER NOT NULL DEFAULT 0 CHECK (had_key IN (0, 1)),  -- until then, their first rules need no yes
    -- From the roster. Someone who has no number was never in one, and never lapses.
    number TEXT UNIQUE,
    card TEXT,
    paid_until TEXT  -- the membership's last day, as 2027-03-01
);
-- Two people may be called Bo only if all but one of them are removed.
CREATE UNIQUE INDEX one_name ON people (folded) WHERE NOT removed;
CREATE INDEX by_name ON people (folded);

CREATE TABLE former_names (
    person TEXT NOT NULL REFERENCES people ON DELETE CASCADE,
    name TEXT NOT NULL,
    folded TEXT NOT NULL,
    until REAL NOT NULL,
    PRIMARY KEY (folded, person)
);

-- The ids of those who turned out to be this person. The doors' journals still have them.
CREATE TABLE merged_ids (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL REFERENCES people ON DELETE CASCADE
);

-- All that is left of someone who was erased. While their row in `people` remains too, the erasure is unfinished.
CREATE TABLE erased (id TEXT PRIMARY KEY);

CREATE TABLE changes (
    time REAL NOT NULL,
    who TEXT NOT NULL,
    action TEXT NOT NULL,
    person TEXT REFERENCES people ON DELETE CASCADE,
    name TEXT,  -- at the time
    was TEXT,   -- the name before
    detail TEXT
);
CREATE INDEX changes_by_person ON changes (person);

-- Faces ----------------------------------------------------------------------------------------------------------------

-- A file among a person's photos, known by its content. An accepted one stays when its file goes, to compare with.
CREATE TABLE photos (
    person TEXT NOT NULL REFERENCES people ON DELETE CASCADE,
    content TEXT NOT NULL,  -- how its SHA-256 begins
    file BLOB,              -- within the folder of photos; NULL once it is gone
    state TEXT NOT NULL CHECK (state IN ('waiting', 'accepted')),
    face TEXT,              -- the id of the face that is meant
    vouched INTEGER NOT NULL DEFAULT 0 CHECK (vouched IN (0, 1)),  -- the operator has said that it is this person
    doubt TEXT CHECK (doubt IS NULL OR json_valid(doubt)),         -- why it waits
    PRIMARY KEY (person, content),
    CHECK (face IS NOT NULL OR (state = 'waiting' AND NOT vouched))
);
CREATE INDEX photos_by_content ON photos (content);

-- The features of a photo's faces: of the one that is meant, or of all until that is known.
-- `space` stands for the embedder, as the features of two embedders can't be compared.
CREATE TABLE photo_features (
    person TEXT NOT NULL REFERENCES people ON DELETE CASCADE,
    content TEXT NOT NULL,
    space TEXT NOT NULL,
    shots BLOB NOT NULL,
    PRIMARY KEY (person, content, space)
);

-- The features of the sightings that were last trained on, and of every face that got a "no".
CREATE TABLE sighting_features (
    face TEXT NOT NULL,
    space TEXT NOT NULL,
    feature BLOB NOT NULL,
    PRIMARY KEY (face, space)
);

-- A sighting is, or is not, a person; or it teaches nothing; or it is no longer to be asked about.
CREATE TABLE answers (
    face TEXT NOT NULL,
    person TEXT REFERENCES people ON DELETE CASCADE,
    verdict TEXT NOT NULL CHECK (verdict IN ('yes', 'no', 'ignored', 'dismissed')),
    track TEXT NOT NULL,  -- equal for the frames of one approach
    time REAL NOT NULL,
    from_file INTEGER NOT NULL DEFAULT 0 CHECK (from_file IN (0, 1)),  -- it came from answers.json
    CHECK ((person IS NOT NULL) = (verdict IN ('yes', 'no')))
);
CREATE UNIQUE INDEX one_verdict ON answers (face, coalesce(person, ''));
CREATE UNIQUE INDEX one_owner ON answers (face) WHERE verdict = 'yes';
CREATE INDEX answers_by_person ON answers (person);

-- The operator has said that these look-alikes are two people.
CREATE TABLE told_apart (
    first TEXT NOT NULL REFERENCES people ON DELETE CASCADE,
    second TEXT NOT NULL REFERENCES people ON DELETE CASCADE,
    PRIMARY KEY (first, second),
    CHECK (first < second)
);

-- access.csv, as it was last taken up ----------------------------------------------------------------------------------

-- Each row as it was understood, by a hash of its cells, so that it keeps its meaning when a name changes hands.
CREATE TABLE table_rows (
    digest TEXT PRIMARY KEY,
    person TEXT,  -- an id, or '*' for everyone; NULL once that person is erased
    suspends INTEGER NOT NULL CHECK (suspends IN (0, 1)),
    rule TEXT CHECK (rule IS NULL OR json_valid(rule))
);

-- What the table said of each person when that was last applied or declined. Only a difference from this counts.
CREATE TABLE table_entries (
    person TEXT PRIMARY KEY,  -- an id, or '*'
    suspended INTEGER NOT NULL CHECK (suspended IN (0, 1)),
    rules TEXT NOT NULL CHECK (json_valid(rules))
);

CREATE TRIGGER forget_table AFTER DELETE ON people BEGIN
    UPDATE table_rows SET person = NULL, rule = NULL, suspends = 0 WHERE person = old.id;
    DELETE FROM table_entries WHERE person = old.id;
END;

-- Outputs --------------------------------------------------------------------------------------------------------------

-- All that a bundle's file is written from. Most sites have only door.bundle.
CREATE TABLE bundles (
    name TEXT PRIMARY KEY,
    recipe TEXT NOT NULL,  -- train's flags
    findings TEXT,         -- what the last training found, for the report and the page
    gallery BLOB,          -- a manifest without its policy
    manifest BLOB,         -- as it was last issued
    signature BLOB
);

-- The graphs and arrays that a gallery lists.
CREATE TABLE parts (digest TEXT PRIMARY KEY, data BLOB NOT NULL);

-- The photos that a bundle's gallery has learned.
CREATE TABLE trained (
    bundle TEXT NOT NULL REFERENCES bundles ON DELETE CASCADE,
    person TEXT NOT NULL REFERENCES people ON DELETE CASCADE,
    content TEXT NOT NULL,
    PRIMARY KEY (person, bundle, content)
);

-- Every bundle that this site has issued or overruled. One that is not here may hold a ban that the site lacks.
CREATE TABLE revisions (bundle TEXT PRIMARY KEY, revision INTEGER NOT NULL);

-- Doors ----------------------------------------------------------------------------------------------------------------

-- A door stays one of the site's until its key is revoked, whatever becomes of the key files.
CREATE TABLE doors (
    name TEXT PRIMARY KEY,
    public_key TEXT,
    revoked INTEGER NOT NULL DEFAULT 0 CHECK (revoked IN (0, 1)),
    endpoint TEXT,
    policy TEXT NOT NULL DEFAULT '{}' CHECK (json_valid(policy)),       -- its own lockdown, and its aim
    last_seen TEXT CHECK (last_seen IS NULL OR json_valid(last_seen)),  -- what it said, and how the last sync went
    cursor TEXT CHECK (cursor IS NULL OR json_valid(cursor))            -- how far its journal has been read
);

-- The policy of each bundle that a door runs or may have taken, with no names.
CREATE TABLE policies (bundle TEXT PRIMARY KEY, policy TEXT NOT NULL CHECK (json_valid(policy)));

-- A door's approaches that are not to be fetched again. Those that showed someone erased are to go there too.
CREATE TABLE fetched (
    door TEXT NOT NULL,
    approach TEXT NOT NULL,
    erased INTEGER NOT NULL DEFAULT 0 CHECK (erased IN (0, 1)),
    PRIMARY KEY (door, approach)
) WITHOUT ROWID;

-- History. A row has either an event's JSON, or a note on events that are missing.
-- `person_id` has no foreign key, as a door may know someone whom a restored site does not.
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,  -- the event's own time, unless the door's clock was wrong
    door TEXT NOT NULL,
    seq INTEGER,
    time TEXT,
    person TEXT,
    person_id TEXT,
    json TEXT,
    note TEXT,
    certainty TEXT CHECK (certainty IN ('corrected', 'guessed')),  -- of `at`, unless it is as the event states
    UNIQUE (door, seq, time),
    CHECK ((json IS NULL) != (note IS NULL))
);
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_door ON events (door, at);
CREATE INDEX events_by_person ON events (person_id, at) WHERE person_id IS NOT NULL;
CREATE INDEX events_by_name ON events (person, person_id) WHERE person IS NOT NULL;
CREATE INDEX gaps ON events (at) WHERE note IS NOT NULL;

-- What a relay did about an event.
CREATE TABLE outcomes (
    event INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
    relay TEXT NOT NULL,
    opened INTEGER NOT NULL CHECK (opened IN (0, 1)),
    reason TEXT NOT NULL,
    PRIMARY KEY (event, relay)
) WITHOUT ROWID;

-- The page -------------------------------------------------------------------------------------------------------------

CREATE TABLE admins (folded TEXT PRIMARY KEY, name TEXT NOT NULL);

-- A link that has yet to be used, or the device that has used it. Each has a secret of its own.
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    admin TEXT NOT NULL REFERENCES admins ON DELETE CASCADE,
    digest TEXT NOT NULL UNIQUE,  -- the SHA-256 of the secret, which is stored nowhere
    device TEXT,                  -- NULL for a link
    began REAL NOT NULL,
    last_used REAL NOT NULL
);
