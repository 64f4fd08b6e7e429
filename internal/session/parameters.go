package session

import (
	"cmp"
	"math"
	"strings"
	"sync"
	"time"

	"lancegate/internal/write"
)

// parsed holds the settings that change what statements do.
type parsed struct {
	zone                *time.Location
	dayFirst            bool
	searchPath          []string
	user                string
	timeout             time.Duration
	recall              float64
	probes              int
	approximatesCursors bool
	exactOnly           bool
	engineOnly          bool
	quiet               bool
	timelineZone        *time.Location
	vectorSchema        string
	sharding            write.Sharding
	// lockTimeout bounds a wait for an advisory lock.
	lockTimeout time.Duration
	// A session that waits this long for a message is ended.
	idleTimeout, idleInBlockTimeout time.Duration
	// Of each pair, the first is the transaction's own and is empty if the default applies.
	isolation, defaultIsolation string
	readOnly, defaultReadOnly   string
	// refusesWrites keeps both from being turned off.
	refusesWrites bool
}

func (p *parsed) isRepeatable() bool {
	level := cmp.Or(p.isolation, p.defaultIsolation)
	return level == "repeatable read" || level == "serializable"
}

func (p *parsed) isReadOnly() bool { return cmp.Or(p.readOnly, p.defaultReadOnly) == "on" }

// parameter describes one setting.
type parameter struct {
	initial string
	// parse stores a value and returns it as SHOW gives it. Without one, any text is kept and nothing depends on it.
	parse func(into *parsed, value string) (string, error)
	// reported settings are sent to the client whenever they change.
	reported, fixed bool
}

func (p parameter) apply(into *parsed, value string) (string, error) {
	if p.parse == nil {
		return value, nil
	}
	return p.parse(into, value)
}

var isolationLevels = []string{"read committed", "read uncommitted", "repeatable read", "serializable"}

var parameters = sync.OnceValue(func() map[string]parameter {
	all := map[string]parameter{
		"lancegate.recall":              {initial: "0.97", parse: parseRecall},
		"lancegate.probes":              {initial: "0", parse: integer(0, math.MaxInt32, func(p *parsed, n int) { p.probes = n })},
		"lancegate.approximate_cursors": {initial: "off", parse: boolean(func(p *parsed, v string) { p.approximatesCursors = v == "on" })},
		"lancegate.fast_path":           {initial: "on", parse: boolean(func(p *parsed, v string) { p.engineOnly = v == "off" })},
		"lancegate.vector_schema":       {parse: func(p *parsed, v string) (string, error) { p.vectorSchema = v; return v, nil }},
		"lancegate.shard":               {parse: parseShard},
		"lancegate.shard_tables":        {parse: parseShardTables},
		"lancegate.hudi_timezone":       {initial: "UTC", parse: parseTimelineZone},
		"hnsw.ef_search":                {initial: "40", parse: integer(1, 1000, nil)},
		"enable_indexscan":              {initial: "on", parse: boolean(func(p *parsed, v string) { p.exactOnly = v == "off" })},

		"TimeZone":          {initial: "UTC", parse: parseZone, reported: true},
		"DateStyle":         {initial: "ISO, MDY", parse: parseDateStyle, reported: true},
		"search_path":       {initial: "public", parse: parseSearchPath, reported: true},
		"statement_timeout": {initial: "0", parse: timeout(func(p *parsed, d time.Duration) { p.timeout = d })},
		"lock_timeout":      {initial: "0", parse: timeout(func(p *parsed, d time.Duration) { p.lockTimeout = d })},
		"application_name":  {reported: true},
		"client_min_messages": {initial: "notice", parse: oneOf(strings.Fields("debug5 debug4 debug3 debug2 debug1 debug log notice warning error"),
			func(p *parsed, v string) { p.quiet = v == "warning" || v == "error" })},

		"idle_session_timeout":                {initial: "0", parse: timeout(func(p *parsed, d time.Duration) { p.idleTimeout = d })},
		"idle_in_transaction_session_timeout": {initial: "0", parse: timeout(func(p *parsed, d time.Duration) { p.idleInBlockTimeout = d })},
		"transaction_timeout":                 {initial: "0", parse: only("0")},
		"role":                                {initial: "none", parse: ownUserOr("none")},
		"session_authorization":               {parse: ownUserOr(), reported: true},

		"default_transaction_isolation":  {initial: "read committed", parse: oneOf(isolationLevels, func(p *parsed, v string) { p.defaultIsolation = v })},
		"transaction_isolation":          {parse: oneOf(append([]string{""}, isolationLevels...), func(p *parsed, v string) { p.isolation = v })},
		"default_transaction_read_only":  {initial: "off", parse: boolean(func(p *parsed, v string) { p.defaultReadOnly = v }), reported: true},
		"transaction_read_only":          {parse: orDefault(boolean, func(p *parsed, v string) { p.readOnly = v })},
		"default_transaction_deferrable": {initial: "off", parse: boolean(nil)},
		"transaction_deferrable":         {parse: orDefault(boolean, func(*parsed, string) {})},

		// Other values of these would change how text is read or written.
		"client_encoding":             {initial: "UTF8", parse: parseEncoding, reported: true},
		"IntervalStyle":               {initial: "postgres", parse: only("postgres"), reported: true},
		"standard_conforming_strings": {initial: "on", parse: only("on", "true"), reported: true},
		"bytea_output":                {initial: "hex", parse: only("hex")},
		"lc_monetary":                 {initial: "C", parse: plainLocale},
		"lc_numeric":                  {initial: "C", parse: plainLocale},
		"lc_time":                     {initial: "C", parse: plainLocale},
		"extra_float_digits":          {initial: "1", parse: only("1", "2", "3")},

		"server_version":     {initial: "17.0", reported: true, fixed: true},
		"server_version_num": {initial: "170000", fixed: true},
		"server_encoding":    {initial: "UTF8", reported: true, fixed: true},
		"integer_datetimes":  {initial: "on", reported: true, fixed: true},
		"in_hot_standby":     {initial: "off", reported: true, fixed: true},
		"is_superuser":       {initial: "off", reported: true, fixed: true},
	}
	for name, fact := range map[string]string{
		"max_identifier_length": "63", "max_index_keys": "32", "max_function_args": "100", "block_size": "8192", "data_checksums": "off",
		"lc_collate": "C", "lc_ctype": "C.UTF-8", "max_prepared_transactions": "0", "wal_level": "minimal",
		"max_connections": "262143", // the most that PostgreSQL allows, which stands for no limit
	} {
		all[name] = parameter{initial: fact, fixed: true}
	}
	// Scripts written for PostgreSQL set these, which tune machinery that is not here.
	for name, initial := range map[string]string{
		"enable_seqscan": "on", "enable_bitmapscan": "on", "jit": "off", "synchronous_commit": "on", "row_security": "on",
		"check_function_bodies": "on", "xmloption": "content", "work_mem": "4MB", "maintenance_work_mem": "64MB",
		"max_parallel_workers": "8", "max_parallel_workers_per_gather": "2", "max_parallel_maintenance_workers": "2",
		"default_tablespace": "", "plan_cache_mode": "auto", "synchronize_seqscans": "on", "geqo": "on",
		"enable_nestloop": "on", "enable_hashjoin": "on", "enable_mergejoin": "on", "enable_hashagg": "on", "enable_sort": "on",
		"enable_indexonlyscan": "on", "from_collapse_limit": "8", "join_collapse_limit": "8", "default_statistics_target": "100",
		"default_table_access_method": "lance", "temp_tablespaces": "", "escape_string_warning": "on", "lc_messages": "C",
		"tcp_keepalives_idle": "0", "tcp_keepalives_interval": "0", "tcp_keepalives_count": "0", "restrict_nonsystem_relation_kind": "",
	} {
		all[name] = parameter{initial: initial}
	}
	return all
})
