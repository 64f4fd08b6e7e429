DECLARE
    lake_server   text   := {{literal .Server}};
    lake_schema   text   := {{literal .Schema}};
    search_schema text   := {{literal .SearchSchema}};
    merged_schema text   := {{literal .Into}} || '_shards';
    other_roles   text[] := {{literals .Roles}};
    hosts         text[] := {{literals .Hosts}};
    ports         text[] := {{literals .Ports}};
    login_options text[] := ARRAY[['user', {{literal .User}}], ['password', {{literal .Password}}]];

    shards        int    := cardinality(hosts);
    is_recent     bool   := current_setting('server_version_num')::int >= 150000;
    -- With its user's own connections, a view sees the versions and the writes of that user's transaction.
    view_options  text   := CASE WHEN is_recent THEN 'WITH (security_invoker = true)' ELSE '' END;
    -- A server's name says which rows it gives, so a run with more or fewer servers changes the meaning of none.
    shard_servers text[] := ARRAY(SELECT format('%s_shard%sof%s', lake_server, i, shards) FROM generate_series(1, shards) i ORDER BY i);
    shard_schemas text[] := ARRAY(SELECT {{literal .Into}} || '_shard' || i FROM generate_series(1, shards) i ORDER BY i);
    first_server  pg_foreign_server;
    search        record;
    wanted        record;
    merged        text;
    shard_table   text;
    arms          text[];
    layout        regclass;
    columns       text;
    definitions   text;
    placeholders  text;
    change        text;
    role_name     text;
BEGIN
    -- Each shard's server is a copy of the first one, with its own address and setting.
    SELECT * INTO first_server FROM pg_foreign_server WHERE srvname = lake_server;
    FOR i IN 1 .. shards LOOP
        EXECUTE format('CREATE SERVER IF NOT EXISTS %I FOREIGN DATA WRAPPER postgres_fdw', shard_servers[i]);
        FOR wanted IN
            SELECT option_name, coalesce(own.value, copied.option_value) AS value, present.option_value IS NOT NULL AS is_set
            FROM pg_options_to_table(first_server.srvoptions) copied
            FULL JOIN (VALUES ('host', hosts[i]), ('port', ports[i]), ('async_capable', 'true'), ('parallel_commit', 'true'), ('options', concat_ws(' ',
                (SELECT nullif(option_value, '') FROM pg_options_to_table(first_server.srvoptions) WHERE option_name = 'options'),
                format('-c lancegate.shard=%s/%s', i, shards)))) own (option_name, value) USING (option_name)
            LEFT JOIN pg_options_to_table((SELECT srvoptions FROM pg_foreign_server WHERE srvname = shard_servers[i])) present USING (option_name)
            WHERE option_name <> 'parallel_commit' OR is_recent
        LOOP
            EXECUTE format('ALTER SERVER %I OPTIONS (%s %I %L)', shard_servers[i], CASE WHEN wanted.is_set THEN 'SET' ELSE 'ADD' END, wanted.option_name, wanted.value);
        END LOOP;
        FOREACH role_name IN ARRAY current_user::text || other_roles LOOP
            EXECUTE format('CREATE USER MAPPING IF NOT EXISTS FOR %I SERVER %I', role_name, shard_servers[i]);
            -- PostgreSQL may hide another role's options, so those that were given come last.
            FOR wanted IN
                SELECT option_name, option_value, 0 AS rank FROM pg_user_mappings, pg_options_to_table(umoptions)
                WHERE srvid = first_server.oid AND usename = role_name AND (option_name IN ('user', 'password') OR current_setting('is_superuser')::bool)
                UNION ALL SELECT login_options[n][1], login_options[n][2], n FROM generate_series(1, 2) n WHERE login_options[n][2] <> ''
                ORDER BY rank
            LOOP
                change := format('ALTER USER MAPPING FOR %I SERVER %I OPTIONS (', role_name, shard_servers[i]);
                BEGIN
                    EXECUTE change || format('ADD %I %L)', wanted.option_name, wanted.option_value);
                EXCEPTION WHEN duplicate_object THEN
                    EXECUTE change || format('SET %I %L)', wanted.option_name, wanted.option_value);
                END;
            END LOOP;
        END LOOP;
    END LOOP;

    FOREACH change IN ARRAY merged_schema || shard_schemas LOOP
        IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = change) THEN
            EXECUTE format('CREATE SCHEMA %I', change);
        END IF;
        FOREACH role_name IN ARRAY other_roles LOOP
            EXECUTE format('GRANT USAGE ON SCHEMA %I TO %I', change, role_name);
        END LOOP;
    END LOOP;

    EXECUTE format('IMPORT FOREIGN SCHEMA pg_catalog LIMIT TO (lancegate_columns) FROM SERVER %I INTO %I', lake_server, merged_schema);
    EXECUTE format('CREATE TEMPORARY TABLE lancegate_wanted AS SELECT * FROM %I.lancegate_columns WHERE schema_name = %L', merged_schema, lake_schema);
    EXECUTE format('DROP FOREIGN TABLE %I.lancegate_columns', merged_schema);
    FOR search IN
        -- The arguments are the last columns of a search relation, whatever they are called there.
        SELECT c.oid::regclass AS relation, relname, relation_name AS remote_name,
            last[1] AS distance, last[2] AS as_of, last[4] AS k, last[5] AS query_vector, last[6] AS query
        FROM (SELECT relation_name, array_agg(column_name ORDER BY column_number DESC) AS last FROM pg_temp.lancegate_wanted WHERE kind = 'search' GROUP BY 1) listed
        JOIN pg_foreign_table ON ftserver = first_server.oid AND ftoptions @> ARRAY['schema_name=' || lake_schema, 'table_name=' || relation_name]
        JOIN pg_class c ON c.oid = ftrelid JOIN pg_namespace n ON n.oid = relnamespace AND nspname = search_schema
        ORDER BY relname
    LOOP
        -- A view with other columns is made anew. If something depends on it, it keeps them, but still gets the new shards.
        merged := format('%I.%I', merged_schema, search.relname);
        layout := search.relation;
        IF to_regclass(merged) IS NOT NULL AND (SELECT count(DISTINCT shape) > 1 FROM (
            SELECT string_agg(concat_ws(' ', attname, atttypid, atttypmod, attcollation), ',' ORDER BY attnum) AS shape FROM pg_attribute
            WHERE attrelid IN (search.relation, to_regclass(merged)) AND attnum > 0 AND NOT attisdropped GROUP BY attrelid) shapes)
        THEN
            BEGIN
                FOR change IN SELECT oid::regprocedure FROM pg_proc WHERE proname = search.relname AND prorettype = to_regtype(merged) LOOP
                    EXECUTE 'DROP FUNCTION ' || change;
                END LOOP;
                EXECUTE 'DROP VIEW ' || merged;
            EXCEPTION WHEN dependent_objects_still_exist THEN
                RAISE WARNING '% keeps its old columns, because other objects depend on it', merged;
                layout := merged;
            END;
        END IF;
        SELECT string_agg(format('%I', attname), ', ' ORDER BY attnum),
            string_agg(format('%I %s OPTIONS (column_name %L)%s', attname, type, coalesce(remote_name, attname), ordering), ', ' ORDER BY attnum),
            string_agg(format('NULL::%s%s AS %I', type, ordering, attname), ', ' ORDER BY attnum)
        INTO columns, definitions, placeholders
        FROM pg_attribute a, format_type(atttypid, atttypmod) type,
            LATERAL (SELECT CASE WHEN attcollation <> 0 THEN ' COLLATE ' || attcollation::regcollation END AS ordering, (
                SELECT option_value FROM pg_attribute original, pg_options_to_table(original.attfdwoptions)
                WHERE original.attrelid = search.relation AND original.attname = a.attname AND option_name = 'column_name') AS remote_name) more
        WHERE attrelid = layout AND attnum > 0 AND NOT attisdropped;

        -- The view lets go of the shards' tables while they are replaced.
        EXECUTE format('CREATE OR REPLACE VIEW %s AS SELECT %s', merged, placeholders);
        arms := '{}';
        FOR i IN 1 .. shards LOOP
            shard_table := format('%I.%I', shard_schemas[i], search.relname);
            IF to_regclass(shard_table) IS NOT NULL THEN
                EXECUTE 'DROP FOREIGN TABLE ' || shard_table;
            END IF;
            EXECUTE format('CREATE FOREIGN TABLE %s (%s) SERVER %I OPTIONS (schema_name %L, table_name %L, use_remote_estimate ''false'', '
                'updatable ''false'', truncatable ''false'')', shard_table, definitions, shard_servers[i], lake_schema, search.remote_name);
            arms := arms || format('SELECT %s FROM %s', columns, shard_table);
            FOREACH role_name IN ARRAY other_roles LOOP
                EXECUTE format('GRANT SELECT ON %s TO %I', shard_table, role_name);
            END LOOP;
        END LOOP;
        -- The WITH also keeps a query's ORDER BY from the shards, which Merge Append would visit one after another. Conditions still reach them.
        EXECUTE format('CREATE OR REPLACE VIEW %s %s AS WITH version AS MATERIALIZED (SELECT %I AS stamp FROM %s) '
            'SELECT * FROM (%s) shards WHERE %3$I = (SELECT stamp FROM version)', merged, view_options, search.as_of, search.relation, array_to_string(arms, ' UNION ALL '));
        FOREACH role_name IN ARRAY other_roles LOOP
            EXECUTE format('GRANT SELECT ON %s TO %I', merged, role_name);
        END LOOP;

        -- PostgreSQL inlines these, so only the columns that a query uses are fetched.
        FOR wanted IN
            SELECT attname, atttypid::regtype AS type FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
            WHERE attrelid = merged::regclass AND attname IN (search.query, search.query_vector) AND typtype = 'b'
        LOOP
            EXECUTE format('CREATE OR REPLACE FUNCTION %s(query %s, k integer) RETURNS SETOF %1$s LANGUAGE sql STABLE AS %3$L', merged, wanted.type,
                format('SELECT * FROM %s s WHERE s.%I = (SELECT $1) AND s.%I = (SELECT $2) ORDER BY s.%I LIMIT $2', merged, wanted.attname, search.k, search.distance));
        END LOOP;
    END LOOP;
    DROP TABLE pg_temp.lancegate_wanted;

    -- What a run with another number of servers has made goes, unless a view still needs it.
    FOR wanted IN
        SELECT oid, srvname FROM pg_foreign_server
        WHERE starts_with(srvname, lake_server) AND substr(srvname, length(lake_server) + 1) ~ '^_shard[0-9]+of[0-9]+$' AND srvname <> ALL (shard_servers)
    LOOP
        BEGIN
            FOR shard_table IN SELECT ftrelid::regclass FROM pg_foreign_table WHERE ftserver = wanted.oid LOOP
                EXECUTE 'DROP FOREIGN TABLE ' || shard_table;
            END LOOP;
            EXECUTE format('DROP SERVER %I CASCADE', wanted.srvname);
        EXCEPTION WHEN dependent_objects_still_exist THEN
            RAISE NOTICE 'server "%" is left as it is: its tables are in use', wanted.srvname;
        END;
    END LOOP;
END
