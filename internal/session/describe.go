package session

import (
	"cmp"
	"strconv"
	"strings"

	"lancegate/internal/catalog/system"
)

const (
	noEffect   = "Accepted, and has no effect."
	fixedValue = "A fact about the server."
)

// descriptions holds what SHOW ALL and pg_settings say of the settings that do something.
var descriptions = map[string]string{
	"lancegate.recall":                    "The share of the true nearest rows that a search aims for; 1 is exact.",
	"lancegate.probes":                    "The number of lists that a search reads; 0 lets the recall decide.",
	"lancegate.approximate_cursors":       "Whether a nearest-first order without a LIMIT may miss rows, as one with a LIMIT may.",
	"lancegate.vector_schema":             "The schema in which a client of postgres_fdw has pgvector, if that is not public.",
	"lancegate.shard":                     "The part of each table that queries see, such as 2/3; empty for all of it.",
	"lancegate.shard_tables":              "The tables that lancegate.shard applies to; empty for all.",
	"lancegate.hudi_timezone":             "The zone of the instants in Hudi tables that do not record theirs.",
	"enable_indexscan":                    "Off makes every search exact.",
	"TimeZone":                            "The zone in which times are read and written.",
	"DateStyle":                           "How dates are written, and whether the day or the month is read first.",
	"IntervalStyle":                       "How intervals are written.",
	"search_path":                         "The schemas in which a bare name is looked up.",
	"statement_timeout":                   "The longest that a statement may run; 0 is no limit.",
	"idle_session_timeout":                "Ends a session that waits this long outside a transaction; 0 is no limit.",
	"idle_in_transaction_session_timeout": "Ends a session that waits this long inside a transaction; 0 is no limit.",
	"transaction_timeout":                 "Must be 0: a transaction has no time limit.",
	"application_name":                    "The name that the client gives itself.",
	"client_min_messages":                 "The least severe message that is sent.",
	"client_encoding":                     "The encoding of the client's text.",
	"default_transaction_isolation":       "The isolation level of later transactions.",
	"default_transaction_read_only":       "Whether later transactions are read-only.",
	"transaction_isolation":               "The isolation level of this transaction.",
	"transaction_read_only":               "Whether this transaction is read-only.",
	"standard_conforming_strings":         "Whether a backslash in a plain string stands for itself.",
	"bytea_output":                        "How bytea is written.",
	"extra_float_digits":                  "Any value above 0 writes floats in their shortest exact form.",
	"role":                                "Can only be none or the session's user.",
	"session_authorization":               "The session's user.",
}

// Describe returns the rows of pg_settings.
func (s *settings) Describe() []system.Setting {
	var described []system.Setting
	for _, name := range s.names() {
		p := parameters()[name]
		value, _ := s.show(name)
		setting := system.Setting{Name: name, Description: describe(name), Kind: "string", Source: "default", Fixed: p.fixed}
		switch _, err := strconv.ParseFloat(strings.TrimRight(p.initial, "kMB"), 64); {
		case p.initial == "on" || p.initial == "off" || name == "transaction_read_only" || name == "transaction_deferrable":
			setting.Kind = "bool"
		case err == nil && name == "lancegate.recall":
			setting.Kind = "real"
		case err == nil && !strings.Contains(p.initial, "."):
			setting.Kind = "integer"
		}
		if strings.HasSuffix(name, "_timeout") {
			setting.Unit = "ms"
		} else if strings.HasSuffix(name, "work_mem") {
			setting.Unit = "kB"
		}
		if own := s.now().text[name]; own != s.startup.text[name] {
			setting.Source = "session"
		} else if own != p.initial {
			setting.Source = "client"
		}
		setting.Value, setting.Default, setting.Reset = counted(value, setting.Unit), counted(p.initial, setting.Unit), counted(s.startup.text[name], setting.Unit)
		described = append(described, setting)
	}
	return described
}

func describe(name string) string {
	if p, known := parameters()[name]; !known {
		return ""
	} else if p.fixed {
		return fixedValue
	}
	return cmp.Or(descriptions[name], noEffect)
}

// counted writes a time or a size as a number of some unit.
func counted(value, unit string) string {
	factors := map[string]map[string]int64{
		"ms": {"ms": 1, "s": 1e3, "min": 60e3, "h": 3600e3, "d": 86400e3},
		"kB": {"kB": 1, "MB": 1 << 10, "GB": 1 << 20, "TB": 1 << 30},
	}[unit]
	given := strings.TrimLeft(value, "0123456789")
	if n, err := strconv.ParseInt(strings.TrimSuffix(value, given), 10, 32); err == nil && factors[given] != 0 {
		return strconv.FormatInt(n*factors[given], 10)
	}
	return value
}
