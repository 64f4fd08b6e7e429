DECLARE
    lake_server    text   := {{literal .Server}};
    lake_schema    text   := {{literal .Schema}};
    table_schema   text   := {{literal .Into}};
    search_schema  text   := {{literal .SearchSchema}};
    other_roles    text[] := {{literals .Roles}};
    startup        text   := {{literal .StartupOptions}};
    server_options text[] := ARRAY[
        ['host', {{literal .Host}}], ['port', '{{.Port}}'], ['dbname', 'lake'], ['sslmode', {{literal .SSLMode}}],
        ['use_remote_estimate', 'true'], ['async_capable', 'true'], ['fetch_size', '10000'], ['batch_size', '1000']];
    login_options  text[] := ARRAY[['user', {{literal .User}}], ['password', {{literal .Password}}]];

    vector_schema  text   := (SELECT nspname FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = 'vector');
    own_target     text   := current_setting('default_statistics_target');
    text_order     text   := '';
    attached       oid[]  := '{}';
    server_id      oid;
    local_table    regclass;
    pair           text[];
    role_name      text;
    change         text;
    remote         record;
BEGIN
    -- Distances are sent to the gateway only if the server lists pgvector. Without it, vectors are text.
    IF vector_schema <> 'public' THEN
        startup := ltrim(startup || ' -c lancegate.vector_schema=' || regexp_replace(vector_schema, E'[\\\\ ]', E'\\\\\\&', 'g'));
    END IF;
    server_options := server_options || ARRAY[['options', startup], ['extensions', CASE WHEN vector_schema IS NULL THEN '' ELSE 'vector' END]];
    IF NOT EXISTS (SELECT FROM pg_foreign_server WHERE srvname = lake_server) THEN
        EXECUTE format('CREATE SERVER %I FOREIGN DATA WRAPPER postgres_fdw', lake_server);
    END IF;
    server_id := (SELECT oid FROM pg_foreign_server WHERE srvname = lake_server);
    FOREACH pair SLICE 1 IN ARRAY server_options LOOP
        IF EXISTS (SELECT FROM pg_foreign_server, pg_options_to_table(srvoptions) WHERE oid = server_id AND option_name = pair[1]) THEN
            CONTINUE WHEN pair[2] = '' AND pair[1] = 'sslmode';
            EXECUTE format('ALTER SERVER %I OPTIONS (SET %I %L)', lake_server, pair[1], pair[2]);
        ELSIF pair[2] <> '' THEN
            EXECUTE format('ALTER SERVER %I OPTIONS (ADD %I %L)', lake_server, pair[1], pair[2]);
        END IF;
    END LOOP;

    FOREACH role_name IN ARRAY current_user::text || other_roles LOOP
        EXECUTE format('CREATE USER MAPPING IF NOT EXISTS FOR %I SERVER %I', role_name, lake_server);
        FOREACH pair SLICE 1 IN ARRAY login_options LOOP
            CONTINUE WHEN pair[2] = '';
            BEGIN
                EXECUTE format('ALTER USER MAPPING FOR %I SERVER %I OPTIONS (ADD %I %L)', role_name, lake_server, pair[1], pair[2]);
            EXCEPTION WHEN duplicate_object THEN
                EXECUTE format('ALTER USER MAPPING FOR %I SERVER %I OPTIONS (SET %I %L)', role_name, lake_server, pair[1], pair[2]);
            END;
        END LOOP;
    END LOOP;

    FOREACH change IN ARRAY ARRAY[table_schema, search_schema] LOOP
        IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = change) THEN
            EXECUTE format('CREATE SCHEMA %I', change);
        END IF;
    END LOOP;
    IF vector_schema IS NULL AND to_regtype(format('%I.vector_text', search_schema)) IS NULL THEN
        EXECUTE format('CREATE DOMAIN %I.vector_text AS text', search_schema);
    END IF;
    -- The gateway sorts text by its bytes, and a merge join fails unless PostgreSQL knows that.
    IF 'a' < 'B' THEN
        text_order := ' COLLATE pg_catalog.' || CASE WHEN to_regcollation('pg_c_utf8') IS NULL THEN '"C"' ELSE 'pg_c_utf8' END;
    END IF;

    -- IMPORT FOREIGN SCHEMA neither updates a table nor works without pgvector, so it brings only the gateway's list of columns.
    EXECUTE format('IMPORT FOREIGN SCHEMA pg_catalog LIMIT TO (lancegate_columns) FROM SERVER %I INTO %I', lake_server, search_schema);
    EXECUTE format('CREATE TEMPORARY TABLE lancegate_wanted AS SELECT * FROM %I.lancegate_columns WHERE schema_name = %L', search_schema, lake_schema);
    EXECUTE format('DROP FOREIGN TABLE %I.lancegate_columns', search_schema);
    IF NOT EXISTS (SELECT FROM pg_temp.lancegate_wanted) THEN
        RAISE WARNING 'the lake has no tables in schema "%"', lake_schema;
    END IF;
    -- ANALYZE fetches 300 rows for each unit of this, with their vectors.
    PERFORM set_config('default_statistics_target', least(own_target::int, 20)::text, true);

    FOR remote IN
        SELECT relation_name, kind, bool_or(needs_pgvector) AS has_vectors,
            CASE kind WHEN 'search' THEN search_schema ELSE table_schema END AS local_schema,
            CASE WHEN count(*) OVER (PARTITION BY kind = 'search', replace(relation_name, '/', '_')) = 1
                THEN replace(relation_name, '/', '_') ELSE relation_name END AS local_name
        FROM pg_temp.lancegate_wanted GROUP BY relation_name, kind ORDER BY relation_name
    LOOP
        IF to_regclass(format('%I.%I', remote.local_schema, remote.local_name)) IS NULL THEN
            -- A search needs no estimate. A sort that is sent without its LIMIT should fetch few vectors.
            EXECUTE format('CREATE FOREIGN TABLE %I.%I () SERVER %I OPTIONS (schema_name %L, table_name %L%s)',
                remote.local_schema, remote.local_name, lake_server, lake_schema, remote.relation_name,
                CASE WHEN remote.kind = 'search' THEN ', use_remote_estimate ''false'', updatable ''false'', truncatable ''false'''
                     WHEN remote.has_vectors THEN ', fetch_size ''100''' END);
        END IF;
        local_table := format('%I.%I', remote.local_schema, remote.local_name);
        IF NOT EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid = local_table AND ftserver = server_id
                AND ftoptions @> ARRAY['schema_name=' || lake_schema, 'table_name=' || remote.relation_name]) THEN
            RAISE WARNING '"%" of the lake is not attached, because % is something else', remote.relation_name, local_table;
            CONTINUE;
        END IF;
        attached := attached || local_table::oid;

        FOR change IN
            SELECT CASE
                WHEN wanted.name IS NULL THEN format('DROP COLUMN %I', attname)
                WHEN attname IS NULL THEN format('ADD COLUMN %I %s OPTIONS (column_name %L)%s', wanted.name, type, column_name, ordering)
                ELSE format('ALTER COLUMN %I TYPE %s%s', attname, type, ordering) END
            FROM (
                SELECT column_name, column_number, CASE WHEN is_text THEN text_order END AS ordering,
                    column_name || CASE WHEN column_name IN ('ctid', 'xmin', 'xmax', 'cmin', 'cmax', 'tableoid') THEN '_' ELSE '' END AS name,
                    CASE WHEN NOT needs_pgvector THEN type
                         WHEN vector_schema IS NULL THEN format('%I.vector_text', search_schema)
                         ELSE format('%I.%s', vector_schema, type) END AS type
                FROM pg_temp.lancegate_wanted WHERE relation_name = remote.relation_name
            ) AS wanted
            FULL JOIN (SELECT * FROM pg_attribute WHERE attrelid = local_table AND attnum > 0 AND NOT attisdropped) AS present ON attname = wanted.name
            WHERE wanted.name IS NULL OR attname IS NULL OR atttypid <> to_regtype(type)
                OR substring(format_type(atttypid, atttypmod) FROM '[(][-0-9,]*[)]') IS DISTINCT FROM substring(type FROM '[(][-0-9,]*[)]')
            ORDER BY column_number NULLS FIRST
        LOOP
            BEGIN
                EXECUTE format('ALTER FOREIGN TABLE %s %s', local_table, change);
            EXCEPTION WHEN dependent_objects_still_exist OR feature_not_supported OR undefined_object OR duplicate_column THEN
                RAISE WARNING '% differs from the lake: % failed: %', local_table, change, SQLERRM;
            END;
        END LOOP;

        -- A view cannot be sampled, so it is left to remote estimates.
        IF remote.kind = 'table' THEN
            BEGIN
                EXECUTE format('ANALYZE %s', local_table);
            EXCEPTION WHEN OTHERS THEN
                RAISE WARNING '% is not analysed: %', local_table, SQLERRM;
            END;
        END IF;
        FOREACH role_name IN ARRAY other_roles LOOP
            EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON %s TO %I', local_table, role_name);
        END LOOP;
    END LOOP;

    FOREACH role_name IN ARRAY other_roles LOOP
        EXECUTE format('GRANT USAGE ON SCHEMA %I, %I TO %I', table_schema, search_schema, role_name);
    END LOOP;
    FOR local_table IN
        SELECT ftrelid FROM pg_foreign_table JOIN pg_class c ON c.oid = ftrelid JOIN pg_namespace n ON n.oid = relnamespace
        WHERE ftserver = server_id AND nspname IN (table_schema, search_schema) AND ftrelid <> ALL (attached) AND 'schema_name=' || lake_schema = ANY (ftoptions)
    LOOP
        RAISE NOTICE '% is left as it is: the lake does not list it', local_table;
    END LOOP;
    DROP TABLE pg_temp.lancegate_wanted;
    PERFORM set_config('default_statistics_target', own_target, true);
END
